"""Where each call path's time went in each iteration of one side, read off the spans' timeline."""

from collections.abc import Container, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from analysis.errors import BadInput
from analysis.limits import MAX_BLAME_VALUES
from analysis.stats.rows import Floats, Ints
from analysis.traces.paths import NO_PATH, CallPaths
from analysis.traces.spans import NS_PER_MS, Iteration, Span, copies_of
from analysis.traces.tallies import own_time_ns

SCENARIO = NO_PATH
"""The last row: the parent of the roots. It lasts as long as any root runs."""

_OVERRUN = 0.1
"""Clocks disagree, so a call that was waited for may seem to overrun by this share of itself."""

_by_end = attrgetter("end_ns")


class Timings(NamedTuple):
    """A row for each path and one for the scenario, and a column for each iteration."""

    calls: Floats
    total_ms: Floats
    own_ms: Floats
    overlap_ms: Floats
    """The time of its callees that it was spared, as they ran beside each other or beyond it."""
    queue_ms: Floats
    """How much longer it waited than its longest callee ran."""
    critical_ms: Floats
    """The time of those calls that the scenario's end had to wait for."""
    unfinished: Floats
    """Calls of unknown length."""

    @classmethod
    def zeros(cls, paths: int, iterations: int) -> "Timings":
        if paths * iterations > MAX_BLAME_VALUES:
            raise BadInput(
                f"{paths:,} call paths in {iterations:,} iterations are more than blame takes "
                f"({MAX_BLAME_VALUES:,} values). Give fewer iterations, or exclude some spans."
            )
        return cls(*np.zeros((len(cls._fields), paths + 1, iterations)))

    @property
    def iterations(self) -> int:
        return int(self.calls.shape[1])

    def when_run(self, values: Floats) -> Floats:
        """Returns the values, with NaN where the path did not run, or did not finish."""
        return np.where((self.calls > 0) & (self.unfinished == 0), values, np.nan)

    def per_call(self, values: Floats) -> Floats:
        return self.when_run(values) / self.calls

    def slowed(self, factor: float) -> "Timings":
        times = {name: rows for name, rows in self._asdict().items() if name.endswith("_ms")}
        return self._replace(**{name: rows * factor for name, rows in times.items()})


def parent_rows(paths: CallPaths) -> Ints:
    """Returns each row's parent. The scenario stands in as its own."""
    return np.array([*paths.parents, SCENARIO], dtype=np.int64)


def time_sides(paths: CallPaths, *sides: Sequence[Iteration]) -> list[Timings]:
    """Returns each side's timings, over the paths of all. Iterations without spans are left out."""
    walked = [
        [_visits(paths, iteration) for iteration in side if any(t.roots for t in iteration)]
        for side in sides
    ]
    return [_add_up(side, len(paths.parents)) for side in walked]


def _add_up(iterations: list[Floats], paths: int) -> Timings:
    timings = Timings.zeros(paths, len(iterations))
    for iteration, visits in enumerate(iterations):
        rows = visits[:, 0].astype(int) % (paths + 1)
        for name, sums, values in zip(Timings._fields, timings, visits[:, 1:].T, strict=True):
            unit = NS_PER_MS if name.endswith("_ms") else 1
            sums[:, iteration] = np.bincount(rows, values, paths + 1) / unit
    timings.calls[SCENARIO] = 1
    return timings


def _visits(paths: CallPaths, iteration: Iteration) -> Floats:
    """A row for each span: its path, and then its part in each field of `Timings`, in ns."""
    values = chain.from_iterable(_timed(paths, trace.roots) for trace in iteration if trace.roots)
    return np.fromiter(values, np.float64).reshape(-1, 1 + len(Timings._fields))


def _timed(paths: CallPaths, roots: list[Span], unfinished: Container[Span] = ()) -> list[int]:
    start_ns, end_ns = min(root.start_ns for root in roots), max(map(_by_end, roots))
    whole = Span("", start_ns=start_ns, duration_ns=end_ns - start_ns, children=roots)
    busy_ns = end_ns - start_ns - own_time_ns(whole)
    values = [SCENARIO, 1, busy_ns, 0, 0, 0, busy_ns, 0]
    critical = set(_waited_for(whole))
    for span, path in paths.walk(roots):
        total_ns = span.duration_ns
        if total_ns is None:
            return _timed(paths, *_ended(roots))
        critical_ns, is_unfinished = total_ns * (span in critical), span in unfinished
        if not span.children:
            values += path, 1, total_ns, total_ns, 0, 0, critical_ns, is_unfinished
            continue
        if critical_ns:
            critical.update(_waited_for(span))
        own_ns = own_time_ns(span)
        callees_ns = [child.duration_ns or 0 for child in span.children]
        waited_ns = total_ns - own_ns
        overlap_ns, queue_ns = sum(callees_ns) - waited_ns, waited_ns - max(callees_ns)
        values += path, 1, total_ns, own_ns, overlap_ns, queue_ns, critical_ns, is_unfinished
    return values


def _ended(roots: list[Span]) -> tuple[list[Span], set[Span]]:
    """A copy in which a span that never ended lasts until its last callee ends, and those spans."""
    copies = copies_of(roots)
    unfinished = [copy for copy in copies.values() if copy.duration_ns is None]
    for copy in unfinished:
        copy.duration_ns = max(map(_by_end, (copy, *copy.children))) - copy.start_ns
    return [copies[root] for root in roots], set(unfinished)


def _waited_for(caller: Span) -> Iterator[Span]:
    """The critical path among its callees: the last to end, the last before that one, and so on."""
    reached_ns, children = caller.end_ns, caller.children
    for child in sorted(children, key=_by_end, reverse=True) if len(children) > 1 else children:
        earliest_end_ns = child.start_ns + (1 - _OVERRUN) * (child.duration_ns or 0)
        if child.duration_ns and not child.follows and earliest_end_ns <= reached_ns:
            yield child
            reached_ns = child.start_ns
