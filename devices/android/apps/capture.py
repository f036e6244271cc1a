"""Records the screen and a Perfetto trace. Both slow the app, so never around a sample."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from analysis.explanations.blocks import TRACE_SUFFIX
from devices.android import processes
from devices.android.apps.atrace import TRACING_ON
from devices.android.journal import Journal, Undo
from devices.android.phone import SCRATCH, Phone
from devices.protocol.faults import LabFault

_VIDEO = f"{SCRATCH}/screen.mp4"
_CONFIG = f"{SCRATCH}/trace.pbtx"
# SELinux lets Perfetto write nowhere else.
_TRACE = "/data/misc/perfetto-traces/pacegate-trace"
_LONGEST_S = 180
_FINISH_WAITS = 20
_START_WAITS = 25
# Perfetto 21 brought --background-wait, and Android 13 is the first to ship with it.
_FIRST_SDK_THAT_WAITS = 33
_COLOUR = re.compile(r"\x1b\[\d*m")
_DAEMON_SWITCH = "persist.traced.enable"
# The task events name a process that starts during the trace, as the app's does in a cold start.
# SELinux opens each of these to Perfetto on a user build, from Android 10.
_EVENTS = (
    "ftrace/print",
    "task/task_newtask",
    "task/task_rename",
    "sched/sched_switch",
    "sched/sched_blocked_reason",
    "binder/binder_transaction",
)
# Android 12 opened sched_waking too. Android 10's Perfetto refuses a config with compact_sched.
_FIRST_SDK_WITH_WAKING = 31
_CATEGORIES = ("am", "dalvik", "gfx", "input", "res", "view", "wm")


class CaptureControls(NamedTuple):
    """Of a trace or a profile."""

    start: Callable[[], None] = lambda: None
    """Starts it afresh."""
    stop: Callable[[], object] = lambda: None
    """Ends it early."""


@contextmanager
def recording(
    phone: Phone,
    journal: Journal,
    package: str,
    folder: Path,
    warn: Callable[[str], None] = lambda warning: None,
) -> Iterator[None]:
    """Leaves screen.mp4 and trace.perfetto-trace in `folder`, as far as the phone made them."""
    journal.record([processes.kill_undo("recorders", _VIDEO)])
    with tracing(phone, journal, package, folder, warn) as trace:
        phone.run(f"rm -f {_VIDEO}")
        phone.run(processes.in_background(f"screenrecord --time-limit {_LONGEST_S} {_VIDEO}"))
        trace.start()
        try:
            yield
        finally:
            _finish(phone, _VIDEO, folder / "screen.mp4", warn)


@contextmanager
def tracing(
    phone: Phone, journal: Journal, package: str, folder: Path, warn: Callable[[str], None]
) -> Iterator[CaptureControls]:
    """Gives the controls of a trace. The last one is left in `folder`."""
    trace_removal = Undo(step="trace", script=f"rm -f {_TRACE}", read=f"ls {_TRACE}", original="")
    journal.record([trace_removal, processes.kill_undo("recorders", _TRACE)])
    sdk = int(phone.run("getprop ro.build.version.sdk").text)
    phone.adb.push(io.BytesIO(_trace_config(package, sdk).encode()), _CONFIG)
    _enable_daemon(phone, journal)
    is_running = False

    def start() -> None:
        nonlocal is_running
        if is_running:
            _stop(phone, _TRACE)
        is_running = True
        if refusal := _start_trace(phone, sdk):
            warn(f"Perfetto did not start on {phone.serial}, so traces are missing: {refusal}")

    try:
        yield CaptureControls(start, lambda: _stop(phone, _TRACE))
    finally:
        if is_running:
            _finish(phone, _TRACE, folder / f"trace{TRACE_SUFFIX}", warn)


def pull_if_possible(phone: Phone, source: str, target: Path, warn: Callable[[str], None]) -> None:
    """Copies a file that only explains. If the phone has gone, the next command will tell."""
    try:
        phone.pull(source, target)
    except LabFault as fault:
        target.unlink(missing_ok=True)
        warn(f"A trace or recording could not be copied: {fault}")


def _enable_daemon(phone: Phone, journal: Journal) -> None:
    """Starts Perfetto's daemon, which on Android 10 most phones other than Pixels leave off."""
    state, switch = phone.outputs(["getprop init.svc.traced", f"getprop {_DAEMON_SWITCH}"])
    if state != "running" and switch != "1":
        # init stops the daemon on 0 alone, so an empty value is reached by way of that.
        off = f"setprop {_DAEMON_SWITCH} 0; setprop {_DAEMON_SWITCH} {quote(switch)}"
        read = f"getprop {_DAEMON_SWITCH}"
        journal.record([Undo(step="trace daemon", script=off, read=read, original=switch)])
        phone.run(f"setprop {_DAEMON_SWITCH} 1; sleep 1")


def _start_trace(phone: Phone, sdk: int) -> str:
    """Starts Perfetto and waits until it records. Returns its reason if it fails."""
    waits = sdk >= _FIRST_SDK_THAT_WAITS
    perfetto = f"perfetto --background{'-wait' if waits else ''} --txt -c - -o {_TRACE}"
    output = phone.run(f"rm -f {_TRACE}; cat {_CONFIG} | {perfetto}")
    if output.exit_code != 0:
        return (
            _COLOUR.sub("", output.errors).strip().rpartition("\n")[2]
            or f"exit code {output.exit_code}"
        )
    for _ in range(0 if waits else _START_WAITS):
        if phone.outputs(["sleep 0.2", TRACING_ON])[1] == "1":
            break
    return ""


def _finish(phone: Phone, output: str, target: Path, warn: Callable[[str], None]) -> None:
    _stop(phone, output)
    if phone.run(f"[ -s {output} ]").exit_code == 0:
        pull_if_possible(phone, output, target, warn)


def _stop(phone: Phone, output: str) -> None:
    # Both programs complete their file on SIGINT.
    phone.run(processes.kill(output, signal=2))
    for _ in range(_FINISH_WAITS):
        if phone.outputs(["sleep 0.5", processes.count(output)])[1] == "0":
            break


def _trace_config(package: str, sdk: int) -> str:
    is_compact = sdk >= _FIRST_SDK_WITH_WAKING
    waking = "sched/sched_waking" if is_compact else "sched/sched_wakeup"
    categories = " ".join(f'atrace_categories: "{name}"' for name in _CATEGORIES)
    events = " ".join(f'ftrace_events: "{name}"' for name in (*_EVENTS, waking))
    return f"""\
buffers {{ size_kb: 65536 fill_policy: RING_BUFFER }}
data_sources {{ config {{ name: "linux.ftrace" ftrace_config {{
  {events}
  {categories}
  atrace_apps: "{package}"
  {"compact_sched { enabled: true }" if is_compact else ""}
}} }} }}
data_sources {{ config {{ name: "linux.process_stats" process_stats_config {{
  scan_all_processes_on_start: true
}} }} }}
duration_ms: {_LONGEST_S * 1000}
"""
