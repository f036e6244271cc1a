"""Adds up what each call path did in each iteration of one side."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

from analysis.traces.paths import CallPaths
from analysis.traces.spans import Iteration, Span

_SPARE_PATHS = 128


class PathTally(NamedTuple):
    """One iteration. Each field has an entry for every path, by its number."""

    calls: list[int]
    errors: list[int]
    unfinished: list[int]
    """Calls of unknown length, which the two sums leave out."""
    total_ns: list[int]
    own_ns: list[int]

    def resize(self, paths: int) -> None:
        missing = [0] * (paths - len(self.calls))
        for column in self:
            column[paths:] = missing

    def plus(self, other: "PathTally") -> "PathTally":
        return PathTally(*(list(map(add, *columns)) for columns in zip(self, other, strict=True)))


def tally_sides(paths: CallPaths, *sides: Sequence[Iteration]) -> list[list[PathTally]]:
    """Tallies each side's iterations that have spans, over the paths of all sides."""
    walked = [
        [_tally(paths, roots) for iteration in side if (roots := roots_of(iteration))]
        for side in sides
    ]
    for side in walked:
        for tally in side:
            tally.resize(len(paths.parents))
    return walked


def roots_of(iteration: Iteration) -> list[Span]:
    return [root for trace in iteration for root in trace.roots]


def own_time_ns(span: Span) -> int:
    """The time in which it waited for no child. Children that overlap count once."""
    own_ns = span.duration_ns or 0
    reached = span.start_ns
    end = reached + own_ns
    for child in span.children:
        if child.duration_ns and not child.follows:
            start = child.start_ns
            finish = start + child.duration_ns
            if finish > end:
                finish = end
            if start > reached:
                reached = start
            if finish > reached:
                own_ns -= finish - reached
                reached = finish
    return own_ns


def _tally(paths: CallPaths, roots: list[Span]) -> PathTally:
    calls, errors, unfinished, total_ns, own_ns = tally = PathTally([], [], [], [], [])
    tally.resize(len(paths.parents))
    for span, path in paths.walk(roots):
        if path == len(calls):
            tally.resize(2 * path + _SPARE_PATHS)
        calls[path] += 1
        if span.error:
            errors[path] += 1
        duration_ns = span.duration_ns
        if duration_ns is None:
            unfinished[path] += 1
        else:
            total_ns[path] += duration_ns
            own_ns[path] += own_time_ns(span) if span.children else duration_ns
    return tally
