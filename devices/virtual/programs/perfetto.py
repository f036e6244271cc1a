"""`perfetto`: records the atrace markers of the apps that its config names."""

import re

from devices.virtual.perfetto_trace import perfetto_trace
from devices.virtual.programs.options import read_options
from devices.virtual.system.android import AtraceMarker
from devices.virtual.system.process import SIGINT, SIGTERM, Exit, Process, Task, Wait
from devices.virtual.system.streams import Stream, decode, null

_TRACES = "/data/misc/perfetto-traces/"
_FIRST_SDK_THAT_WAITS = 33
_FIRST_COMPACT_SDK = 30
# atrace has to tell every process first, so events are recorded only a while after the command.
_START_S = 1.5


def perfetto(process: Process) -> Task:
    waiting = ["background-wait"] if process.android.model.sdk >= _FIRST_SDK_THAT_WAITS else []
    options, _ = read_options(process, "c:o:d", ["txt", "background", *waiting])
    if not options.keys() >= {"-c", "-o", "--txt"}:
        raise Exit("perfetto: a virtual phone needs --txt, -c and -o.")
    if not options["-o"].startswith(_TRACES):  # SELinux allows no other place.
        raise Exit(f"Failed to open {options['-o']} (errno: 13, Permission denied)")
    files = process.android.files
    if options["-c"] == "-":
        config = decode((yield from process.read_all()))
    else:
        config = decode(files.read(process.path(options["-c"]), process.uid))
    is_too_new = "compact_sched" in config and process.android.model.sdk < _FIRST_COMPACT_SDK
    if "buffers" not in config or is_too_new:
        raise Exit("The trace config is invalid, bailing out.")
    file = files.open_for_writing(options["-o"], process.uid)
    begins_ns = process.android.kernel.now_ns + round(_START_S * 1e9)
    if options.keys().isdisjoint({"-d", "--background", "--background-wait"}):
        return (yield from _record(process, config, file, begins_ns))
    daemon = process.fork(lambda it: _record(it, config, file, begins_ns))
    daemon.session, daemon.foreground = daemon.pid, False
    daemon.descriptors.update({number: null() for number in range(3)})
    process.write(f"{daemon.pid}\n")
    if "--background-wait" in options:
        yield from process.sleep(_START_S)
    return 0


def _record(process: Process, config: str, file: Stream, begins_ns: int) -> Task:
    process.caught_signals = frozenset({SIGINT, SIGTERM})
    yield Wait(lambda: process.interrupted, begins_ns)
    traces = process.android.traces
    markers = traces[process] = []
    try:
        if duration_ms := re.search(r"\bduration_ms: *(\d+)", config):
            yield from process.sleep(int(duration_ms[1]) / 1000)
        else:
            yield Wait(lambda: process.interrupted)
    finally:
        del traces[process]
    apps = re.findall(r'atrace_apps: *"([^"]*)"', config)
    file.write(_trace([it for it in markers if it.package in apps or "*" in apps]))
    return 0


def _trace(markers: list[AtraceMarker]) -> bytes:
    names = {_pid(marker): marker.package for marker in markers}
    ordered = sorted(markers, key=lambda marker: marker.at_ns)
    return perfetto_trace(names, ((it.at_ns, _pid(it), it.text) for it in ordered))


def _pid(marker: AtraceMarker) -> int:
    return int(marker.text.split("|")[1])
