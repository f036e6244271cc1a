"""Reads atrace's markers, and the ftrace text of atrace and systrace that carries them."""

import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from analysis.traces.readers.timeline import Event, Phase, Thread, Timeline
from analysis.traces.readers.trace_file import TraceFile, TraceFormat, check_span_count

_SNIFFED_CHARS = 20_000
# The thread group and the flags are columns that not every kernel prints.
_LINE = re.compile(
    r"^[ \t]*+(?P<thread>.{0,64}?)-(?P<tid>\d{1,10}) ++(?:\( *+[\d-]++\) ++)?\[\d++\] ++"
    r"(?:\S{4,6} ++)?(?P<s>\d{1,10})\.(?P<fraction>\d{1,9}): (?P<event>\w++): ?(?P<text>.*)",
    re.MULTILINE | re.ASCII,
)
_MARKER_EVENTS = ("tracing_mark_write", "print", "0")
_MARKER = re.compile(r"([BESFGH])(?:\|(\d{0,10})(?:\|(.*))?)?", re.DOTALL | re.ASCII)
_UNKNOWN_THREAD = "<...>"
# Old systrace pages hold the text as one JavaScript string.
_ESCAPED_LINE_END = "\\n\\"


class Marker(NamedTuple):
    at_ns: int
    tid: int
    text: str


def is_atrace(text: str) -> bool:
    has_header = text.lstrip().startswith("# tracer: ") or "\n# tracer: " in text
    return has_header or bool(_LINE.search(text[:_SNIFFED_CHARS]))


def read_atrace(text: str, source: str) -> TraceFile:
    timeline = Timeline()
    add_ftrace_text(timeline, text, source)
    return timeline.as_file(TraceFormat.ATRACE, source)


def add_ftrace_text(timeline: Timeline, text: str, source: str) -> None:
    check_span_count(sum(text.count(f": {begin}|") for begin in "BSG"), source)
    markers, thread_names = [], {}
    for line in _LINE.finditer(text):
        tid = int(line["tid"])
        if line["thread"] != _UNKNOWN_THREAD:
            thread_names[tid] = line["thread"]
        if line["event"] in _MARKER_EVENTS:
            at_ns = int(line["s"] + line["fraction"].ljust(9, "0"))
            markers.append(Marker(at_ns, tid, line["text"].removesuffix(_ESCAPED_LINE_END)))
    add_markers(timeline, markers, thread_names)


def add_markers(timeline: Timeline, markers: list[Marker], thread_names: Mapping[int, str]) -> None:
    # An end need not say which process it is in, so the thread's other markers do.
    pids = {marker.tid: int(parts[2]) for marker, parts in _parsed(markers) if parts[2]}
    threads = {tid: Thread(pid, tid) for tid, pid in pids.items()}
    for thread in threads.values():
        # A process whose own name was not recorded is known by that of its main thread.
        if name := thread_names.get(int(thread.pid)):
            timeline.process_names.setdefault(thread.pid, name)
    for marker, parts in _parsed(markers):
        thread = threads.get(marker.tid) or Thread(0, marker.tid)
        timeline.events.append(_event(marker.at_ns, thread, *parts.groups(default="")))


def _parsed(markers: list[Marker]) -> Iterator[tuple[Marker, re.Match[str]]]:
    """Counters, instants and free text are not spans."""
    for marker in markers:
        if parts := _MARKER.fullmatch(marker.text.rstrip()):
            yield marker, parts


def _event(at_ns: int, thread: Thread, letter: str, pid: str, rest: str) -> Event:
    """`B|pid|name`, `E|pid`, `S|pid|name|cookie` and `F|…`, or with a track:
    `G|pid|track|name|cookie` and `H|pid|track|cookie`, which may have a name too."""
    if letter == "B":
        return Event(Phase.BEGIN, thread, at_ns, sys.intern(rest))
    if letter == "E":
        return Event(Phase.END, thread, at_ns)
    name, _, cookie = rest.rpartition("|")
    track = name
    if letter in "GH":
        track, _, name = name.partition("|")
    phase = Phase.ASYNC_BEGIN if letter in "SG" else Phase.ASYNC_END
    return Event(phase, thread, at_ns, sys.intern(name), async_id=(pid, track, cookie))
