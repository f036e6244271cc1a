"""Builds a trace from a system trace's events, where nesting on a thread gives the parents."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from analysis.errors import BadInput
from analysis.traces.assembly import link
from analysis.traces.readers.trace_file import (
    TraceFile,
    TraceFormat,
    count_warning,
    trace_file,
    within_span_limit,
)
from analysis.traces.spans import Span, Trace
from analysis.traces.threads.system_trace import LATEST_NS, SpanOwner, SystemTrace

_NUMBER = re.compile(r"[ /:_-]?(\d+)")
_ASYNC_SEARCH_DEPTH = 100
_LOST_EVENTS = (
    "Events were lost while it was recorded, so spans are missing or have no duration. "
    "Record less, or with a larger buffer."
)


class Thread(NamedTuple):
    pid: int | str
    tid: int | str


class Phase(Enum):
    BEGIN = auto()
    END = auto()
    MISSING_END = auto()
    """The innermost span of its thread is over, but nothing says since when."""
    COMPLETE = auto()
    ASYNC_BEGIN = auto()
    ASYNC_END = auto()
    POINT = auto()
    """Its flows belong to the span that is open on its thread."""
    BEFORE_NEXT = auto()
    """Its flows belong to the next span to begin on its thread."""
    GAP = auto()
    """Events were lost before it, so no later end belongs to a span that is open on its track."""


_OPENING = (Phase.BEGIN, Phase.COMPLETE, Phase.ASYNC_BEGIN)


@dataclass(slots=True, eq=False)
class Event:
    phase: Phase
    thread: Thread
    at_ns: int
    name: str = ""
    duration_ns: int | None = None
    async_id: Hashable = None
    flows_in: Sequence[Hashable] = ()
    flows_out: Sequence[Hashable] = ()
    span: Span | None = None
    """The span that it begins or ends, once events are paired."""


@dataclass
class Timeline:
    """What a reader gathers. Events may come in any order, and names before or after them."""

    events: list[Event] = field(default_factory=list)
    process_names: dict[int | str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    lost_events: bool = False
    system: SystemTrace | None = None

    def as_file(self, format: TraceFormat, source: str) -> TraceFile:
        self.events.sort(key=lambda event: event.at_ns)
        spans = within_span_limit(self._spans(), source)
        unmatched = _pair(self.events)
        nesting = _Nesting()
        for event in _outermost_first(self.events):
            nesting.add(event)
        if self.lost_events:
            losses = [_LOST_EVENTS, *count_warning(unmatched, "Ends of spans with no beginning")]
        else:
            losses = count_warning(unmatched, "Ends of spans that began before the trace did")
        warnings = self.warnings + losses
        trace = Trace("", link(spans, nesting.parents), system=self.system)
        if self.system:
            times_ns = (max(-span.start_ns, span.end_ns) for span in spans)
            if max(self.system.latest_ns(), max(times_ns, default=0)) >= LATEST_NS:
                raise BadInput(f"{source} is damaged: a time is out of range. Copy it again.")
            self._place_spans(self.system, set(trace.roots))
        file = trace_file(format, [trace], source, warnings)
        return replace(file, lost_events=self.lost_events, system=self.system)

    def _place_spans(self, system: SystemTrace, roots: set[Span]) -> None:
        """Notes the thread of each root, and the spans of starts."""
        names = self.process_names.items()
        system.process_names = {pid: name for pid, name in names if isinstance(pid, int) and name}
        for event in self.events:
            if event.span is None or event.phase not in _OPENING:
                continue
            if event.name.startswith(("launching: ", "launchingActivity#")):
                system.launches.append(event.span)
            pid, tid = event.thread
            if event.span in roots and isinstance(pid, int):
                is_nested = isinstance(tid, int) and not event.async_id
                system.owners[event.span] = SpanOwner(pid, int(tid) if is_nested else None)

    def _spans(self) -> Iterator[Span]:
        services = {thread: self._service(thread) for thread in {e.thread for e in self.events}}
        for event in self.events:
            if event.phase in _OPENING:
                event.span = Span(
                    event.name,
                    service=services[event.thread],
                    start_ns=event.at_ns,
                    duration_ns=event.duration_ns,
                )
                yield event.span

    def _service(self, thread: Thread) -> str:
        """Names a process, less the id in a name such as `Renderer 4211`, which never lasts."""
        ids = {str(thread.pid), str(thread.tid)}
        name = self.process_names.get(thread.pid, "")
        return _NUMBER.sub(lambda n: "" if n[1] in ids and len(n[1]) > 2 else n[0], name)


def _pair(events: list[Event]) -> int:
    """Gives each begun span its duration. Returns how many ends had no beginning."""
    open_spans: dict[Hashable, list[Span]] = defaultdict(list)
    unmatched = 0
    for event in events:
        if event.span and event.phase is not Phase.COMPLETE:
            open_spans[event.async_id or event.thread].append(event.span)
        elif event.phase in (Phase.END, Phase.ASYNC_END):
            if stack := open_spans[event.async_id or event.thread]:
                event.span = stack.pop(_ended_by(event, stack))
                event.span.duration_ns = event.at_ns - event.span.start_ns
            else:
                unmatched += 1
        elif event.phase is Phase.MISSING_END and open_spans[event.thread]:
            event.span = open_spans[event.thread].pop()
        elif event.phase is Phase.GAP:
            open_spans.pop(event.async_id or event.thread, None)
    return unmatched


def _ended_by(event: Event, stack: list[Span]) -> int:
    """Asynchronous spans of one id may overlap, and are then told apart by name."""
    if event.phase is Phase.ASYNC_END:
        for back in range(1, min(len(stack), _ASYNC_SEARCH_DEPTH) + 1):
            if stack[-back].name == event.name:
                return -back
    return -1


def _outermost_first(events: list[Event]) -> Iterator[Event]:
    """Sorts events. Begins and ends keep their order. Complete ones are written as they end, so
    of those that start together, the longest goes first."""

    def order(event: Event) -> tuple[int, float]:
        if event.phase in (Phase.END, Phase.MISSING_END, Phase.GAP):
            return event.at_ns, -math.inf
        if event.span is None or event.async_id:
            return event.at_ns, 0
        if event.phase is Phase.BEGIN and event.span.duration_ns is None:
            return event.at_ns, -math.inf
        return event.at_ns, -(event.span.duration_ns or 0)

    complete = sorted((event for event in events if event.phase is Phase.COMPLETE), key=order)
    others = (event for event in events if event.phase is not Phase.COMPLETE)
    return heapq.merge(others, complete, key=order)


class _Nesting:
    """Follows the events in order, to find each span's parent."""

    def __init__(self) -> None:
        self.parents: dict[Span, Span] = {}
        self._stacks: dict[Hashable, list[Event]] = defaultdict(list)
        self._ended: set[Span | None] = set()
        self._flow_origins: dict[Hashable, tuple[Span, Thread]] = {}
        self._awaited_flows: dict[Thread, list[Hashable]] = defaultdict(list)

    def add(self, event: Event) -> None:
        if event.phase in (Phase.END, Phase.MISSING_END, Phase.ASYNC_END):
            self._ended.add(event.span)
        elif event.phase is Phase.GAP:
            self._stacks.pop(event.async_id or event.thread, None)
        elif event.span is None:
            self._add_point(event)
        else:
            self._add_span(event, event.span)

    def _add_span(self, event: Event, span: Span) -> None:
        if parent := self._innermost(event.async_id or event.thread, event.at_ns):
            self.parents[span] = parent
        elif event.async_id and (starter := self._innermost(event.thread, event.at_ns)):
            self.parents[span], span.follows = starter, True
        self._stacks[event.async_id or event.thread].append(event)
        awaited = () if event.async_id else self._awaited_flows.pop(event.thread, ())
        self._bind_flows(event, span, (*awaited, *event.flows_in))

    def _add_point(self, event: Event) -> None:
        # A point at the last moment of a span is still within it.
        span = self._innermost(event.thread, event.at_ns - 1)
        if event.phase is Phase.BEFORE_NEXT and not (span and span.start_ns == event.at_ns):
            self._awaited_flows[event.thread] += event.flows_in
        elif span:
            self._bind_flows(event, span, event.flows_in)

    def _bind_flows(self, event: Event, span: Span, flows_in: Sequence[Hashable]) -> None:
        """Puts a span that has no parent on its thread under the one that sent it its work."""
        for flow in flows_in:
            if flow in self._flow_origins:
                origin, thread = self._flow_origins.pop(flow)
                if thread != event.thread and span not in self.parents:
                    self.parents[span], span.follows = origin, True
        for flow in event.flows_out:
            self._flow_origins[flow] = span, event.thread

    def _innermost(self, track: Hashable, at_ns: int) -> Span | None:
        stack = self._stacks[track]
        while stack:
            top = stack[-1]
            is_over = top.phase is Phase.COMPLETE and top.at_ns + (top.duration_ns or 0) <= at_ns
            if not is_over and top.span not in self._ended:
                return top.span
            stack.pop()
        return None
