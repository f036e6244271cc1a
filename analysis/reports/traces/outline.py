"""Chooses what a view shows of a merged graph: the changes, the way to them, and little else."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from analysis.reports import wording
from analysis.stats.sentences import counted
from analysis.traces.diff import phrases
from analysis.traces.diff.changes import (
    Change,
    ChangeKind,
    Node,
    NodeStatus,
    TraceDiff,
    TraceSummary,
)
from analysis.traces.paths import NO_PATH, children_of, depth_first

MAX_CHANGES = 50
"""The worst ones are listed and drawn."""
MARKS = {
    ChangeKind.ADDED: "+",
    ChangeKind.REMOVED: "\N{MINUS SIGN}",
    ChangeKind.COUNT: "#",
    ChangeKind.ERROR: "!",
    ChangeKind.LATENCY: "~",
}
TIMES = "\N{MULTIPLICATION SIGN}"

_SPARE_ROWS = 40
"""For the insides of what was added or removed or, if nothing changed, of the largest branches."""
_SIBLINGS = 4
_NAMED_SERVICES = 2
_LEVELS_ABOVE_A_CHANGE = 6
_KINDS = {NodeStatus.ADDED: ChangeKind.ADDED, NodeStatus.REMOVED: ChangeKind.REMOVED}


@dataclass(frozen=True)
class OutlineRow:
    depth: int
    title: str
    node: Node | None = None
    """None for a row that stands for folded ones."""
    kind: ChangeKind | None = None
    facts: str = ""
    enters: str = ""
    """Its service, if that is not its caller's too."""
    folded: str = ""
    """What lies below it, if that is not shown."""


def outline(diff: TraceDiff) -> list[OutlineRow]:
    return list(_Outliner(diff).rows())


def evidence(summary: TraceSummary) -> str:
    before, after = counted(summary.before_iterations, "iteration"), summary.after_iterations
    return f"{before} before, {after} after"


def calls(mean: float) -> str:
    return f"{TIMES}{wording.number(round(mean, 1) or mean)}"


class _Outliner:
    def __init__(self, diff: TraceDiff) -> None:
        self._graph, self._changes = diff.graph, diff.changes
        self._children = children_of(node.parent for node in diff.graph)
        self._sizes = [1] * len(diff.graph)
        # For each node with a drawn change at or below it: the levels down to that, or to a fork.
        self._distances: dict[int, int] = {}
        for place, node in reversed(list(enumerate(diff.graph))):
            if node.changes and node.changes[0] < MAX_CHANGES:
                self._distances[place] = 0
            if node.parent != NO_PATH:
                self._sizes[node.parent] += self._sizes[place]
                if place in self._distances:
                    is_fork = node.parent in self._distances
                    self._distances[node.parent] = 0 if is_fork else self._distances[place] + 1
        self._open = {self._graph[place].parent for place in self._distances} | {NO_PATH}
        self._open_largest()

    def rows(self) -> Iterator[OutlineRow]:
        pending = self._below(NO_PATH, 0)[::-1]
        while pending:
            item = pending.pop()
            if isinstance(item, OutlineRow):
                yield item
                continue
            place, depth = item
            skipped = self._distances.get(place, 0) - _LEVELS_ABOVE_A_CHANGE
            if depth and skipped > 1:
                yield OutlineRow(depth, f"{skipped:,} levels folded")
                for _ in range(skipped):
                    place = next(at for at in self._children[place] if at in self._distances)
                depth += 1
            yield self._row(place, depth)
            if place in self._open:
                pending += self._below(place, depth + 1)[::-1]

    def _open_largest(self) -> None:
        if self._distances:
            starts = [place for place in self._distances if self._graph[place].status in _KINDS]
        else:
            starts = self._shown(NO_PATH)
        heap = sorted((-self._sizes[place], place) for place in starts)
        spare = _SPARE_ROWS
        while heap and spare > 0:
            _, place = heapq.heappop(heap)
            self._open.add(place)
            for child in self._shown(place):
                heapq.heappush(heap, (-self._sizes[child], child))
                spare -= 1

    def _shown(self, parent: int) -> list[int]:
        """The children that lead to a change, and the largest of the others."""
        children = self._children[parent]
        others = [place for place in children if place not in self._distances]
        if len(others) <= _SIBLINGS + 1:
            return children
        kept = set(heapq.nlargest(_SIBLINGS, others, key=self._sizes.__getitem__))
        return [place for place in children if place in kept or place in self._distances]

    def _below(self, parent: int, depth: int) -> list[tuple[int, int] | OutlineRow]:
        shown = self._shown(parent)
        items: list[tuple[int, int] | OutlineRow] = [(place, depth) for place in shown]
        if hidden := len(self._children[parent]) - len(shown):
            noun = "flows" if parent == NO_PATH else "branches"
            items.append(OutlineRow(depth, f"{hidden:,} more {noun} folded"))
        return items

    def _row(self, place: int, depth: int) -> OutlineRow:
        node = self._graph[place]
        changes = [self._changes[at] for at in node.changes]
        stays = node.parent != NO_PATH and self._graph[node.parent].service == node.service
        return OutlineRow(
            depth=depth,
            title=wording.one_line(node.title),
            node=node,
            kind=_KINDS.get(node.status) or (changes[0].kind if changes else None),
            facts=", ".join(_facts(node, changes)),
            enters="" if stays else wording.one_line(node.service),
            folded="" if place in self._open else self._folded(place),
        )

    def _folded(self, place: int) -> str:
        if self._sizes[place] == 1:
            return ""
        below = dict.fromkeys(self._graph[at].service for at in depth_first(place, self._children))
        _, *others = map(wording.one_line, below)
        if len(others) > _NAMED_SERVICES + 1:
            others[_NAMED_SERVICES:] = [f"{len(others) - _NAMED_SERVICES} more"]
        reach = ", ".join(filter(None, others))
        return f"{self._sizes[place] - 1:,} folded" + (f", reaching {reach}" if reach else "")


def _facts(node: Node, changes: list[Change]) -> Iterator[str]:
    by_kind = {change.kind: change for change in changes}
    if ChangeKind.ERROR in by_kind:
        yield "now fails"
    if count := by_kind.get(ChangeKind.COUNT):
        yield f"{calls(count.before)} → {calls(count.after)}"
    elif (mean := node.after_calls or node.before_calls) != 1:
        yield calls(mean)
    if shift := by_kind.get(ChangeKind.LATENCY):
        yield f"{phrases.duration(shift.before)} → {phrases.duration(shift.after)}"
    elif (ms := node.after_ms if node.after_calls else node.before_ms) is not None:
        yield phrases.duration(ms)
    if node.status is NodeStatus.OCCASIONAL:
        yield f"now and then on {'after' if node.after_calls else 'before'}"
