"""Names the processes of a system trace, from what the kernel and `ps` say of them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from analysis.traces.spans import Trace

_THREAD_NAME_CHARS = 15
# An app's process is forked from the zygote, and has these names until it is given its package.
_BEFORE_SPECIALISING = re.compile(r"<pre-initialized>?|(?:\S*/)?(?:zygote|usap)(?:32|64)?|main")
# The table of `ps` that systrace appends. WCHAN and PC may be blank, and come before the state.
_DUMP = re.compile(r"^(?:PROCESS DUMP\r?\n)?USER +PID +PPID .*\n((?:\S++ ++\d++ .*+\n?)++)", re.M)
_DUMP_ROW = re.compile(r"^\S++ ++(\d{1,10})(?: ++\d++){3}(?: ++\S++){0,2}? ++[A-Zt] ++(\S+)", re.M)


class ThreadNames:
    """The last name of each thread. Events come CPU by CPU, so not in order of time."""

    def __init__(self) -> None:
        self._latest: dict[int, tuple[int, str]] = {}

    def note(self, tid: int, name: str, at_ns: int = 0) -> None:
        if name and at_ns >= self._latest.get(tid, (0, ""))[0]:
            self._latest[tid] = at_ns, name

    def all(self) -> dict[int, str]:
        return {tid: name for tid, (_, name) in self._latest.items()}

    def of(self, tid: int) -> str:
        return self._latest.get(tid, (0, ""))[1]


def read_process_dump(text: str) -> Mapping[int, str]:
    """Returns the name of each pid that a systrace lists under PROCESS DUMP."""
    tables = _DUMP.finditer(text) if "PROCESS DUMP" in text else ()
    return {int(pid): name for table in tables for pid, name in _DUMP_ROW.findall(table[1])}


def process_name(recorded: str, main_thread: str, packages: Iterable[str]) -> str:
    """Returns the fullest name that can be told, from its command line or its main thread."""
    is_named = recorded and not _BEFORE_SPECIALISING.fullmatch(recorded)
    if not is_named and main_thread and not _BEFORE_SPECIALISING.fullmatch(main_thread):
        recorded = main_thread
    name = recorded or main_thread
    if len(name) != _THREAD_NAME_CHARS:
        return name
    readings = {full for package in packages if (full := as_process_of(package, name))}
    return readings.pop() if len(readings) == 1 else name


def complete_process_names(traces: Sequence[Trace]) -> None:
    """Gives a process its full name in every trace, where one has it and another has it cut."""
    names = {root.service for trace in traces for root in trace.roots}
    packages = {name.partition(":")[0] for name in names if len(name) > _THREAD_NAME_CHARS}
    full = {name: longer for name in names if (longer := process_name(name, "", packages)) != name}
    for trace in traces if full else ():
        for span in trace.spans():
            span.service = full.get(span.service, span.service)


def as_process_of(package: str, name: str) -> str | None:
    """Returns the full name, such as `com.example:sync`, if `name` is a process of this package.

    Android names an app's main thread with the last 15 characters of the process's name.
    """
    head, colon, suffix = name.partition(":")
    is_cut = len(name) == _THREAD_NAME_CHARS and head and package.endswith(head)
    return f"{package}{colon}{suffix}" if is_cut or head == package else None
