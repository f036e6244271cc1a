"""Hangs a backend's traces under the app's spans, so that a flow is seen from tap to database."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from analysis.traces.assembly import by_start, skew_ns
from analysis.traces.spans import Iteration, Span, Trace, copies_of, walk


def join(iterations: Iterable[Iteration], backend_traces: Iterable[Trace]) -> list[Iteration]:
    """Returns copies. A backend trace whose id the app did not carry is left out."""
    waiting: dict[str, list[Trace]] = defaultdict(list)
    for trace in backend_traces:
        if trace_id := _comparable(trace.trace_id):
            waiting[trace_id].append(trace)
    return [[_joined(trace, waiting) for trace in iteration] for iteration in iterations]


def _joined(app: Trace, waiting: dict[str, list[Trace]]) -> Trace:
    joined = Trace(app.trace_id, _copies(app.roots))
    carriers: dict[str, dict[str, Span]] = defaultdict(dict)
    for trace_id, span_id, span in _carriers(joined):
        carriers[trace_id].setdefault(span_id, span)
    for trace_id, by_span_id in carriers.items():
        fallback = next(iter(by_span_id.values()))
        called: dict[Span, list[Span]] = defaultdict(list)
        for backend in waiting.pop(trace_id, ()):
            for root in backend.roots:
                caller_id = _comparable(backend.callers.get(root, ""))
                called[by_span_id.get(caller_id, fallback)].append(root)
        for caller, roots in called.items():
            _attach(caller, _copies(roots))
    return joined


def _carriers(trace: Trace) -> Iterator[tuple[str, str, Span]]:
    """Each trace id that the app sent, with the span id sent beside it, and the sender."""
    if trace.roots:
        yield _comparable(trace.trace_id), "", trace.roots[0]
    for span in trace.spans():
        match span.traceparent.split("-"):
            case [_version, trace_id, span_id, _flags, *_]:
                yield _comparable(trace_id), _comparable(span_id), span


def _comparable(recorded_id: str) -> str:
    """Normalises an id. A correlation id has dashes, and tracers differ on case and zeros."""
    return recorded_id.lower().replace("-", "").lstrip("0")


def _attach(caller: Span, roots: list[Span]) -> None:
    """Puts roots under a caller, moving them from the backend's clock to the phone's."""
    start_ns = min(root.start_ns for root in roots)
    shift_ns = skew_ns(caller, start_ns, max(root.end_ns for root in roots) - start_ns)
    for span in walk(roots):
        span.start_ns += shift_ns
    caller.children = sorted(caller.children + roots, key=by_start)


def _copies(roots: list[Span]) -> list[Span]:
    copies = copies_of(roots)
    return [copies[root] for root in roots]
