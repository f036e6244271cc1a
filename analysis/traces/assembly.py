"""Builds trees from spans that name their parents. Whatever the links are, no span is lost."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from analysis.traces.spans import Span, SpanKind, Trace, walk

by_start = attrgetter("start_ns")


@dataclass(slots=True, eq=False)
class SpanRecord:
    """A span as its file has it: with ids, and not yet with children."""

    span: Span
    trace_id: str
    id: str
    parents: Sequence[str] = ()
    follows_from: Sequence[str] = ()
    shared: bool = False
    """Zipkin's mark on the server's half of a call, which has the id of the client's half."""
    timed: bool = True


def assemble(records: Iterable[SpanRecord]) -> list[Trace]:
    """Returns one trace for each trace id, in order of start."""
    grouped: dict[str, list[SpanRecord]] = defaultdict(list)
    for record in records:
        grouped[record.trace_id].append(record)
    traces = [_assemble_trace(trace_id, group) for trace_id, group in grouped.items()]
    return sorted(traces, key=lambda trace: trace.roots[0].start_ns)


def link(spans: Sequence[Span], parents: dict[Span, Span]) -> list[Span]:
    """Gives each span its children, and returns the roots. A cycle opens at its earliest span."""
    cut = set(_earliest_of_cycles(parents))
    roots = []
    for span in sorted(spans, key=by_start):
        if span in parents and span not in cut:
            parents[span].children.append(span)
        else:
            span.follows = False
            roots.append(span)
    return roots


def skew_ns(caller: Span, start_ns: int, duration_ns: int) -> int:
    """How far to move work that was timed on another machine, so that it lies within its caller.

    The network is taken to be as slow one way as the other.
    """
    slack_ns = (caller.duration_ns or 0) - duration_ns
    delay_ns = start_ns - caller.start_ns
    if slack_ns >= 0:
        return 0 if 0 <= delay_ns <= slack_ns else slack_ns // 2 - delay_ns
    return 0 if 0 <= delay_ns <= (caller.duration_ns or 0) else -delay_ns


def latest_before(spans: Sequence[Span], at_ns: int) -> Span:
    """Returns the last of these sorted spans to have started by then, or else the first."""
    return spans[max(0, bisect_right(spans, at_ns, key=by_start) - 1)]


class _Index:
    """Finds a span's parent, where an id may belong to several spans."""

    def __init__(self, records: list[SpanRecord]) -> None:
        self._single: dict[str, SpanRecord] = {}
        twins: dict[str, list[SpanRecord]] = {}
        for record in records:
            first = self._single.setdefault(record.id, record)
            if first is not record:
                twins.setdefault(record.id, [first]).append(record)
        self._twins = {span_id: _SameIdSpans(group) for span_id, group in twins.items() if span_id}

    def parent_of(self, record: SpanRecord) -> tuple[Span, bool] | None:
        """The first parent that is present, and whether the span only follows from it."""
        if record.id in self._twins and (half := self._twins[record.id].other_half(record)):
            return half, False
        for span_ids, follows in ((record.parents, False), (record.follows_from, True)):
            for span_id in span_ids:
                if span_id in self._twins:
                    return self._twins[span_id].parent_of(record.span), follows
                if span_id and span_id in self._single:
                    return self._single[span_id].span, follows
        return None


class _SameIdSpans:
    """Spans with one id: the halves of a call, parts that were reported late, or a clash."""

    def __init__(self, records: list[SpanRecord]) -> None:
        records.sort(key=lambda record: record.span.start_ns)
        services: dict[str, list[SpanRecord]] = defaultdict(list)
        for record in records:
            services[record.span.service].append(record)
        self._innermost = _innermost(records)
        self._by_service = {service: _innermost(group) for service, group in services.items()}
        self._clients = [r.span for r in records if r.timed and not _serves(r)]

    def parent_of(self, child: Span) -> Span:
        return latest_before(self._by_service.get(child.service, self._innermost), child.start_ns)

    def other_half(self, record: SpanRecord) -> Span | None:
        """Returns the client's half for a server's, and the whole for a part with no time."""
        if _serves(record) and self._clients:
            client = latest_before(self._clients, record.span.start_ns)
            return client if record.shared or client.kind is SpanKind.CLIENT else None
        if not record.timed and (whole := self.parent_of(record.span)) is not record.span:
            return whole
        return None


def _serves(record: SpanRecord) -> bool:
    return record.shared or record.span.kind is SpanKind.SERVER


def _innermost(records: list[SpanRecord]) -> list[Span]:
    best = max((_serves(record), record.timed) for record in records)
    return [record.span for record in records if (_serves(record), record.timed) == best]


def _assemble_trace(trace_id: str, records: list[SpanRecord]) -> Trace:
    index = _Index(records)
    parents, callers = {}, {}
    for record in records:
        span = record.span
        if found := index.parent_of(record):
            parents[span], follows = found
            span.follows = follows or span.kind is SpanKind.CONSUMER
        elif named := record.id if record.shared else next(iter(record.parents), ""):
            callers[span] = named
    roots = link([record.span for record in records], parents)
    _settle_times(roots, {record.span for record in records if not record.timed})
    return Trace(trace_id, sorted(roots, key=by_start), callers)


def _earliest_of_cycles(parents: dict[Span, Span]) -> Iterable[Span]:
    reached_from: dict[Span, Span] = {}
    for origin in parents:
        span = origin
        while span in parents and span not in reached_from:
            reached_from[span] = origin
            span = parents[span]
        if reached_from.get(span) is origin:
            cycle = [span]
            while parents[cycle[-1]] is not span:
                cycle.append(parents[cycle[-1]])
            yield min(cycle, key=by_start)


def _settle_times(roots: list[Span], untimed: set[Span]) -> None:
    """Gives a start to spans that have none, and takes out the skew between machines' clocks."""
    for root in untimed.intersection(roots):
        root.start_ns = min((s.start_ns for s in walk([root]) if s not in untimed), default=0)
    pending = [(root, 0) for root in roots]
    while pending:
        parent, inherited_ns = pending.pop()
        for child in parent.children:
            shift_ns = inherited_ns
            if child in untimed:
                child.start_ns = parent.start_ns
            else:
                if _is_remote_call(parent, child) and parent not in untimed:
                    shift_ns += skew_ns(parent, child.start_ns + shift_ns, child.duration_ns or 0)
                child.start_ns += shift_ns
            if child.children:
                pending.append((child, shift_ns))
        parent.children.sort(key=by_start)


def _is_remote_call(parent: Span, child: Span) -> bool:
    return (
        child.kind is SpanKind.SERVER
        and parent.kind is SpanKind.CLIENT
        and parent.duration_ns is not None
        and not child.follows
    )
