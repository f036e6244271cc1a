"""Reads the ftrace text of atrace and systrace."""

import re

from analysis.errors import BadInput
from analysis.traces.readers.ftrace import Ftrace
from analysis.traces.readers.process_names import read_process_dump
from analysis.traces.readers.sched_text import add_kernel_event
from analysis.traces.readers.timeline import Timeline
from analysis.traces.readers.trace_file import TraceFile, TraceFormat, check_span_count

_SNIFFED_CHARS = 20_000
# The thread group and the flags are columns that not every kernel prints.
_LINE = re.compile(
    r"^[ \t]*+(?P<thread>.{0,64}?)-(?P<tid>\d{1,10}) ++(?:\( *+(?P<pid>[\d-]++)\) ++)?"
    r"\[(?P<cpu>\d{1,5})\] ++(?:(?P<flags>\S{4,6}) ++)?"
    r"(?P<s>\d{1,10})\.(?P<fraction>\d{1,9}): (?P<event>\w++): ?(?P<text>.*)",
    re.MULTILINE | re.ASCII,
)
# The kernel prints these before a CPU's first event after an overrun.
_LOSS = re.compile(
    r"^[ \t]*+(?:CPU:(\d{1,5}) \[LOST (?:\d++ )?EVENTS\]|#++ CPU (\d{1,5}) buffer started)", re.M
)
_ENTRIES = re.compile(r"# entries-in-buffer/entries-written: (\d{1,18})/(\d{1,18})")
_MARKER_EVENTS = ("tracing_mark_write", "print", "0")
_UNKNOWN_THREAD = "<...>"
# Old systrace pages hold the text as one JavaScript string.
_ESCAPED_LINE_END = "\\n\\"


def is_atrace(text: str) -> bool:
    has_header = text.lstrip().startswith("# tracer: ") or "\n# tracer: " in text
    return has_header or bool(_LINE.search(text[:_SNIFFED_CHARS]))


def read_atrace(text: str, source: str) -> TraceFile:
    timeline = Timeline()
    add_ftrace_text(timeline, text, source)
    return timeline.as_file(TraceFormat.ATRACE, source)


def add_ftrace_text(timeline: Timeline, text: str, source: str, process_dump: str = "") -> None:
    check_span_count(sum(text.count(f": {begin}|") for begin in "BSG"), source)
    ftrace = Ftrace()
    losses = [(found.start(), int(found[1] or found[2])) for found in _LOSS.finditer(text)][::-1]
    for line in _LINE.finditer(text):
        while losses and losses[-1][0] < line.start():
            ftrace.losses.lose(losses.pop()[1])
        try:
            _add_line(ftrace, line)
        except OverflowError:
            raise BadInput(f"{source} is damaged: a time is out of range. Copy it again.") from None
    for _, cpu in losses:
        ftrace.losses.lose(cpu)
    if entries := _ENTRIES.search(text):
        timeline.lost_events |= int(entries[1]) < int(entries[2])
    for pid, name in read_process_dump(process_dump or text).items():
        timeline.process_names.setdefault(pid, name)
    ftrace.add_to(timeline)


def _add_line(ftrace: Ftrace, line: re.Match[str]) -> None:
    tid, at_ns = int(line["tid"]), int(line["s"] + line["fraction"].ljust(9, "0"))
    ftrace.losses.keep(int(line["cpu"]), at_ns, at_ns)
    if line["thread"] != _UNKNOWN_THREAD:
        # This column comes from a cache that can be stale, so any event that names it wins.
        ftrace.thread_names.note(tid, line["thread"])
    if line["event"] in _MARKER_EVENTS:
        ftrace.mark(at_ns, int(line["cpu"]), tid, line["text"].removesuffix(_ESCAPED_LINE_END))
    else:
        add_kernel_event(ftrace, line, at_ns)
    if (pid := line["pid"]) and pid.isdigit() and len(pid) < 10:
        ftrace.system.pids[tid] = int(pid)
