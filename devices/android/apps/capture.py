"""Records the screen and a Perfetto trace. Both slow the app, so never around a sample."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from analysis.explaining.blocks import TRACE_SUFFIX
from devices.android import processes
from devices.android.journal import Journal, Undo
from devices.android.phone import SCRATCH, Phone

_VIDEO = f"{SCRATCH}/screen.mp4"
_CONFIG = f"{SCRATCH}/trace.pbtx"
# SELinux lets Perfetto write nowhere else.
_TRACE = "/data/misc/perfetto-traces/pacegate-trace"
_LONGEST_S = 180
_FINISH_WAITS = 20
_CATEGORIES = ("am", "dalvik", "gfx", "input", "res", "view", "wm")


@contextmanager
def recording(phone: Phone, journal: Journal, package: str, folder: Path) -> Iterator[None]:
    """Leaves screen.mp4 and trace.perfetto-trace in `folder`, as far as the phone made them."""
    journal.record([processes.ending("recorders", _VIDEO)])
    with tracing(phone, journal, package, folder) as start_trace:
        phone.run(f"rm -f {_VIDEO}")
        phone.run(processes.in_background(f"screenrecord --time-limit {_LONGEST_S} {_VIDEO}"))
        start_trace()
        try:
            yield
        finally:
            _finish(phone, _VIDEO, folder / "screen.mp4")


@contextmanager
def tracing(
    phone: Phone, journal: Journal, package: str, folder: Path
) -> Iterator[Callable[[], None]]:
    """Gives a function that starts a trace afresh. The last one is left in `folder`."""
    trace_removal = Undo(step="trace", script=f"rm -f {_TRACE}", read=f"ls {_TRACE}", original="")
    journal.record([trace_removal, processes.ending("recorders", _TRACE)])
    phone.adb.push(io.BytesIO(_trace_config(package).encode()), _CONFIG)
    is_running = False

    def start() -> None:
        nonlocal is_running
        if is_running:
            _stop(phone, _TRACE)
        is_running = True
        phone.run(f"rm -f {_TRACE}; cat {_CONFIG} | perfetto --background --txt -c - -o {_TRACE}")
        phone.sleep(1)

    try:
        yield start
    finally:
        if is_running:
            _finish(phone, _TRACE, folder / f"trace{TRACE_SUFFIX}")


def _finish(phone: Phone, output: str, target: Path) -> None:
    _stop(phone, output)
    if phone.run(f"[ -s {output} ]").exit_code == 0:
        phone.pull(output, target)


def _stop(phone: Phone, output: str) -> None:
    # Both programs complete their file on SIGINT.
    phone.run(processes.kill(output, signal=2))
    for _ in range(_FINISH_WAITS):
        if phone.outputs(["sleep 0.5", processes.count(output)])[1] == "0":
            break


def _trace_config(package: str) -> str:
    categories = " ".join(f'atrace_categories: "{name}"' for name in _CATEGORIES)
    return f"""\
buffers {{ size_kb: 65536 fill_policy: RING_BUFFER }}
data_sources {{ config {{ name: "linux.ftrace" ftrace_config {{
  ftrace_events: "sched/sched_switch" ftrace_events: "ftrace/print"
  {categories}
  atrace_apps: "{package}"
}} }} }}
data_sources {{ config {{ name: "linux.process_stats" }} }}
duration_ms: {_LONGEST_S * 1000}
"""
