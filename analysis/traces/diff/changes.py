"""A trace diff: what changed between two sides. Its JSON is a public format."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import field_serializer

from analysis.values import Value


class ChangeKind(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    COUNT = "count"
    ERROR = "error"
    LATENCY = "latency"


class RawChange(NamedTuple):
    """A change, before it is ranked and given the names of its path."""

    kind: ChangeKind
    path: int
    before: float
    after: float
    added_ns: float
    """The time that it adds to an iteration."""
    sentence: str


class Change(Value):
    kind: ChangeKind
    path: tuple[str, ...]
    """The names of the spans, from the root down."""
    before: int | float
    after: int | float
    """Calls in an iteration; for an error, failed calls; for latency, milliseconds a call."""
    service: str
    sentence: str


class Rename(Value):
    """A removed span and an added one that may be the same. Both are among the changes too."""

    before: tuple[str, ...]
    after: tuple[str, ...]
    sentence: str


class NodeStatus(StrEnum):
    SAME = "same"
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    OCCASIONAL = "occasional"
    """Seen on one side only, but too seldom to tell from chance."""


class Node(NamedTuple):
    """A call path of the merged graph. Calls are the mean in an iteration; times, of a call."""

    parent: int
    """Its place in the graph, always earlier than this node's; -1 for a root."""
    title: str
    service: str
    status: NodeStatus
    before_calls: float
    after_calls: float
    before_ms: float | None
    after_ms: float | None
    changes: tuple[int, ...]
    """Places in the list of changes."""


class TraceSummary(Value):
    sentence: str
    before_iterations: int
    after_iterations: int
    edges: int = 0
    """How many call paths there are."""
    edges_changed_pct: float = 0.0
    flows_added: tuple[str, ...] = ()
    flows_removed: tuple[str, ...] = ()
    new_errors: int = 0
    top_changes: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    """Failures to collect traces."""
    warnings: tuple[str, ...] = ()

    @property
    def compared(self) -> bool:
        return bool(self.before_iterations and self.after_iterations)


class TraceDiff(Value):
    changes: tuple[Change, ...] = ()
    """Errors first, then added work by its time, then lost calls, then what got faster."""
    renames: tuple[Rename, ...] = ()
    summary: TraceSummary
    graph: tuple[Node, ...] = ()
    """What the pages draw from. Its shape may change between releases."""

    @field_serializer("graph")
    def _with_keys(self, graph: tuple[Node, ...]) -> list[dict[str, object]]:
        return [node._asdict() for node in graph]
