"""Records the screen and a Perfetto trace. Both slow the app, so never around a sample."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devices.android import processes
from devices.android.instrument import pull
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
    trace_removal = Undo(step="trace", script=f"rm -f {_TRACE}", read=f"ls {_TRACE}", original="")
    recorders = [processes.ending("recorders", output) for output in (_VIDEO, _TRACE)]
    journal.record([trace_removal, *recorders])
    phone.adb.push(io.BytesIO(_trace_config(package).encode()), _CONFIG)
    phone.run(
        f"rm -f {_VIDEO} {_TRACE}; cat {_CONFIG} | perfetto --background --txt -c - -o {_TRACE}"
    )
    phone.run(processes.in_background(f"screenrecord --time-limit {_LONGEST_S} {_VIDEO}"))
    phone.sleep(1)
    try:
        yield
    finally:
        _finish(phone, _VIDEO, folder / "screen.mp4")
        _finish(phone, _TRACE, folder / "trace.perfetto-trace")


def _finish(phone: Phone, output: str, target: Path) -> None:
    # Both programs complete their file on SIGINT.
    phone.run(processes.kill(output, signal=2))
    for _ in range(_FINISH_WAITS):
        if phone.outputs(["sleep 0.5", processes.count(output)])[1] == "0":
            break
    if phone.run(f"[ -s {output} ]").exit_code == 0:
        pull(phone, output, target)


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
