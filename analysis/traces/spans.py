"""The one model that every trace format is read into: trees of spans.

A trace can be a million spans deep, so nothing here recurses. For the same reason spans compare
by identity, and their repr leaves out their children.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TypeAlias

from analysis.traces.threads.activities import TimeUse
from analysis.traces.threads.system_trace import SystemTrace

NS_PER_US = 1_000
NS_PER_MS = 1_000_000


class SpanKind(StrEnum):
    INTERNAL = "internal"
    CLIENT = "client"
    SERVER = "server"
    PRODUCER = "producer"
    CONSUMER = "consumer"


@dataclass(slots=True, eq=False)
class Span:
    """One piece of work. Text is as it was recorded, ids and all, and empty where unknown."""

    name: str
    service: str = ""
    kind: SpanKind = SpanKind.INTERNAL
    method: str = ""
    """The HTTP method, in capitals."""
    route: str = ""
    """The route's template where one was recorded; otherwise the URL or path, with its query."""
    start_ns: int = 0
    """On the clock of its root. A span with no timestamp starts with its parent."""
    duration_ns: int | None = None
    """None if it never ended, or if its length was not recorded."""
    error: str = ""
    """What went wrong, in a few words, such as `HTTP 503`. Empty if nothing did."""
    follows: bool = False
    """Its parent set it off, but need not have waited for it."""
    traceparent: str = ""
    """The W3C header that it sent to a backend."""
    children: list["Span"] = field(default_factory=list, repr=False)
    """In order of start."""
    uses: dict[TimeUse, int] | None = field(default=None, repr=False)
    """What its thread did in its own time, in ns. Only an `app_view` of a system trace says."""

    @property
    def end_ns(self) -> int:
        """When it ends. A span of unknown length ends where it starts."""
        return self.start_ns + (self.duration_ns or 0)


@dataclass(slots=True, eq=False)
class Trace:
    trace_id: str
    """Empty in a format that has none."""
    roots: list[Span] = field(repr=False)
    """In order of start. A system trace has many, and so has a trace that lost a parent."""
    callers: dict[Span, str] = field(default_factory=dict, repr=False)
    """For a root whose parent is not in the trace, that parent's id."""
    system: SystemTrace | None = field(default=None, repr=False)
    """What ftrace recorded beside the spans."""

    def spans(self) -> Iterator[Span]:
        return walk(self.roots)


Iteration: TypeAlias = list[Trace]
"""The traces seen in one run of a scenario."""


def walk(roots: Iterable[Span]) -> Iterator[Span]:
    """Yields spans depth first: each before its children, and so after them in reverse."""
    pending = list(roots)[::-1]
    while pending:
        span = pending.pop()
        yield span
        pending.extend(reversed(span.children))


def copies_of(roots: Iterable[Span]) -> dict[Span, Span]:
    """Copies the trees. Gives each span with its copy, children before their parent."""
    copies: dict[Span, Span] = {}
    for span in reversed(list(walk(roots))):
        copies[span] = replace(span, children=[copies[child] for child in span.children])
    return copies
