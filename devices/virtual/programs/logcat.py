"""`logcat`, in its default format, threadtime."""

import getopt
from datetime import UTC, datetime
from itertools import takewhile

from devices.virtual.programs.options import number
from devices.virtual.system.android import BOOT_EPOCH_S, LogEntry
from devices.virtual.system.process import SECOND_NS, Exit, Process, Task, Wait, Waiting

_DEFAULT_BUFFERS = {"main", "system", "crash"}
_BUFFERS = _DEFAULT_BUFFERS | {"events", "radio"}


def logcat(process: Process) -> Task:
    options, buffers = _read_arguments(process)
    log = process.android.log
    if "-c" in options:
        if process.android.keeps_its_log:
            raise Exit("failed to clear the 'main' log")
        kept = [entry for entry in log if entry.buffer not in buffers]
        log.clear()
        log.extend(kept)
        return 0
    lines = [line for entry in log if entry.buffer in buffers for line in _lines(entry)]
    process.write("".join(lines[-number(process, options.get("-t", "0")) :]))
    while "-d" not in options and "-t" not in options:
        yield from _follow(process, buffers)
    return 0


def _follow(process: Process, buffers: set[str]) -> Waiting[None]:
    log = process.android.log
    last = log[-1] if log else None
    yield Wait(lambda: bool(log) and log[-1] is not last)
    new = list(takewhile(lambda entry: entry is not last, reversed(log)))[::-1]
    process.write("".join(line for it in new if it.buffer in buffers for line in _lines(it)))


def _read_arguments(process: Process) -> tuple[dict[str, str], set[str]]:
    try:
        pairs, filters = getopt.getopt(process.arguments, "b:cdt:v:")
    except getopt.GetoptError as error:
        raise Exit(f"logcat: Unknown option '{error.opt}'.") from None
    options = dict(pairs)
    named = {name for option, names in pairs if option == "-b" for name in names.split(",")}
    if unknown := named - _BUFFERS - {"all"}:
        raise Exit(f"logcat: Unknown buffer '{min(unknown)}' listed for -b.")
    if filters or options.get("-v", "threadtime") != "threadtime":
        raise Exit("logcat: a virtual phone has no filters, and no format but threadtime.")
    return options, _BUFFERS if "all" in named else named or _DEFAULT_BUFFERS


def _lines(entry: LogEntry) -> list[str]:
    moment = datetime.fromtimestamp(BOOT_EPOCH_S + entry.at_ns / SECOND_NS, UTC)
    stamp = f"{moment:%m-%d %H:%M:%S.%f}"[:-3]
    prefix = f"{stamp} {entry.pid:5} {entry.pid:5} {entry.priority} {entry.tag:8}"
    return [f"{prefix}: {line}\n" for line in entry.message.splitlines()]
