"""Adds up what the main thread did in each call path, in each iteration of one side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analysis.blame.timings import SCENARIO, Timings
from analysis.stats.rows import Floats
from analysis.traces.paths import CallPaths
from analysis.traces.spans import NS_PER_MS, Iteration, Trace, copies_of, walk
from analysis.traces.tallies import roots_of
from analysis.traces.threads.activities import WAITS, ThreadActivity, TimeUse
from analysis.traces.threads.app_view import OUTSIDE, is_start

_UNEVEN = (
    "The two sides were not recorded alike: only one has the app's start, or scheduling events. "
    "The main thread's time is therefore not split."
)


class TimeTable:
    """Rows and columns are those of `Timings`. The scenario's row holds the whole thread."""

    def __init__(self, paths: CallPaths, iterations: Sequence[Iteration]) -> None:
        shape = len(paths.parents) + 1, len(iterations)
        self._paths = paths
        self.own_ms: dict[ThreadActivity, Floats] = defaultdict(lambda: np.zeros(shape))
        self.uses_ms: dict[int, dict[TimeUse, float]] = defaultdict(lambda: defaultdict(float))
        """For each path, the means over the iterations."""
        self._total_ms: dict[ThreadActivity, Floats] = {}
        for column, iteration in enumerate(iterations):
            for span, path in paths.walk(roots_of(iteration)):
                for use, ns in span.uses.items() if span.uses else ():
                    self.own_ms[use.activity][path, column] += ns / NS_PER_MS
                    self.uses_ms[path][use] += ns / NS_PER_MS / len(iterations)

    def total_ms(self, activity: ThreadActivity) -> Floats:
        """Returns each path's time in an activity, with that of its callees."""
        if activity not in self._total_ms:
            rows = self._total_ms[activity] = self.own_ms[activity].copy()
            for path, parent in reversed(list(enumerate(self._paths.parents))):
                rows[parent] += rows[path]
        return self._total_ms[activity]

    def without_waits(self, timings: Timings) -> Timings:
        """Returns the time that is left for the other causes to explain."""
        own_ms = timings.own_ms - sum(self.own_ms[wait] for wait in WAITS)
        waits_ms = np.sum([self.total_ms(wait) for wait in WAITS], axis=0)
        waits_ms[SCENARIO] = 0
        total_ms = timings.total_ms - waits_ms
        return timings._replace(own_ms=own_ms.clip(0), total_ms=total_ms.clip(0))


def has_uses(side: Sequence[Iteration]) -> bool:
    return any(span.uses for iteration in side for span in walk(roots_of(iteration)))


def recorded_alike(
    before: Sequence[Iteration], after: Sequence[Iteration]
) -> tuple[list[Iteration], list[Iteration], tuple[str, ...]]:
    """Leaves out, with a warning, the few iterations that lack what the others recorded."""
    sides = [[it for it in side if roots_of(it)] for side in (before, after)]
    kinds = [list(map(_recorded, side)) for side in sides]
    seen = Counter(kinds[0] + kinds[1])
    if len(seen) < 2 or not all(sides):
        return sides[0], sides[1], ()
    usual = max(seen, key=seen.__getitem__)
    if any(2 * side.count(usual) < len(side) for side in kinds):
        return [*map(_plain, sides[0])], [*map(_plain, sides[1])], (_UNEVEN,)
    old, new = (
        [iteration for iteration, kind in zip(*side, strict=True) if kind == usual]
        for side in zip(sides, kinds, strict=True)
    )
    warning = (
        "Traces left out, as they differ from the rest in having the app's start or scheduling "
        f"events: {seen.total() - seen[usual]}."
    )
    return old, new, (warning,)


def _recorded(iteration: Iteration) -> tuple[bool, bool]:
    roots = roots_of(iteration)
    uses = (use for span in walk(roots) if span.uses for use in span.uses)
    return any(map(is_start, roots)), any(use.activity is ThreadActivity.RUNNING for use in uses)


def _plain(iteration: Iteration) -> Iteration:
    """Returns a copy with nothing but the spans that the app wrote."""
    roots = [
        replace(span, follows=False)
        for root in roots_of(iteration)
        if root.name != OUTSIDE
        for span in (root.children if is_start(root) else [root])
    ]
    copies = copies_of(roots)
    for copy in copies.values():
        copy.uses = None
    return [Trace("", [copies[root] for root in roots])]
