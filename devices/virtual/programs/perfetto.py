"""`perfetto`: records the atrace markers of the apps that its config names."""

import re

from devices.virtual.programs.options import read_options
from devices.virtual.system.android import Marker
from devices.virtual.system.process import SIGINT, SIGTERM, Exit, Process, Task, Wait
from devices.virtual.system.streams import Stream, decode, encode, null

_TRACES = "/data/misc/perfetto-traces/"


def perfetto(process: Process) -> Task:
    options, _ = read_options(process, "c:o:d", ["txt", "background", "background-wait"])
    if not options.keys() >= {"-c", "-o", "--txt"}:
        raise Exit("perfetto: a virtual phone needs --txt, -c and -o.")
    if not options["-o"].startswith(_TRACES):  # SELinux allows no other place.
        raise Exit(f"Failed to open {options['-o']} (errno: 13, Permission denied)")
    files = process.android.files
    if options["-c"] == "-":
        config = decode((yield from process.read_all()))
    else:
        config = decode(files.read(process.path(options["-c"]), process.uid))
    if "buffers" not in config:
        raise Exit("The trace config is invalid, bailing out.")
    file = files.open_for_writing(options["-o"], process.uid)
    if options.keys().isdisjoint({"-d", "--background", "--background-wait"}):
        return (yield from _record(process, config, file))
    daemon = process.fork(lambda it: _record(it, config, file))
    daemon.session, daemon.foreground = daemon.pid, False
    daemon.descriptors.update({number: null() for number in range(3)})
    process.write(f"{daemon.pid}\n")
    return 0


def _record(process: Process, config: str, file: Stream) -> Task:
    process.caught_signals = frozenset({SIGINT, SIGTERM})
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


def _trace(markers: list[Marker]) -> bytes:
    """A `Trace` message. The field numbers are those of Perfetto's perfetto_trace.proto."""
    names = {_pid(marker): marker.package for marker in markers}
    processes = (_field(1, _field(1, pid) + _field(3, encode(it))) for pid, it in names.items())
    events = (
        _field(2, _field(1, it.at_ns) + _field(2, _pid(it)) + _print_event(it))
        for it in sorted(markers, key=lambda marker: marker.at_ns)
    )
    process_tree = _field(2, b"".join(processes))
    ftrace_events = _field(1, _field(1, 0) + b"".join(events))
    return _field(1, process_tree) + _field(1, ftrace_events)


def _print_event(marker: Marker) -> bytes:
    return _field(3, _field(2, encode(f"{marker.text}\n")))


def _pid(marker: Marker) -> int:
    return int(marker.text.split("|")[1])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
