"""One side's tallies turned round, so that a path's iterations can be read together."""

from collections.abc import Sequence
from functools import cached_property, reduce
from statistics import median_low

from analysis.traces.paths import NO_PATH
from analysis.traces.spans import NS_PER_MS
from analysis.traces.tallies import PathTally

Column = list[tuple[int, ...]]
"""By path, then by iteration."""


class TalliedSide:
    """One side's tallies by path. It needs at least one iteration."""

    def __init__(self, tallies: Sequence[PathTally], parents: Sequence[int]) -> None:
        self.iterations = len(tallies)
        self._tallies = tallies
        self._parents = parents
        fields = (list(zip(*field, strict=True)) for field in zip(*tallies, strict=True))
        self.calls, self.errors, self.unfinished, self.total_ns, self.own_ns = fields
        self.sums = reduce(PathTally.plus, tallies)
        """Over all iterations."""

    @cached_property
    def leading_flows(self) -> set[int]:
        """Roots that an iteration is about, unlike those that only come along now and then."""
        seen = {path: self.seen(path) for path, up in enumerate(self._parents) if up == NO_PATH}
        # One file with several traces of a flow fills the iterations from the first on.
        leading = {root for root, runs in seen.items() if runs and all(self.calls[root][:runs])}
        for tally in self._tallies:
            present = [root for root in seen if tally.calls[root]]
            most = max((seen[root] for root in present), default=0)
            leading.update(root for root in present if seen[root] == most)
        return leading

    def seen(self, path: int) -> int:
        """Counts the iterations that have a path. The caller of a root is in all of them."""
        return self.iterations - (0 if path == NO_PATH else self.calls[path].count(0))

    def usual_calls(self, path: int) -> int:
        """Returns a path's median number of calls, in an iteration that has any."""
        return 1 if path == NO_PATH else usual(self.calls[path])

    def per_call(self, column: Column, path: int) -> list[float]:
        """The mean of each iteration that has a finished call."""
        rows = zip(column[path], self.calls[path], self.unfinished[path], strict=True)
        return [sum_ns / (calls - open_) for sum_ns, calls, open_ in rows if calls > open_]

    def mean_ns(self, path: int) -> float:
        """The time in this path, in an iteration."""
        return self.sums.total_ns[path] / self.iterations

    def mean_calls(self, roots: Sequence[int]) -> list[float]:
        """Returns every path's mean number of calls, in an iteration that has its flow."""
        runs = {root: self.seen(root) or 1 for root in set(roots)}
        return [calls / runs[root] for calls, root in zip(self.sums.calls, roots, strict=True)]

    def mean_call_ms(self) -> list[float | None]:
        """Returns every path's mean time for a call, or None where no call finished."""
        rows = zip(self.sums.total_ns, self.sums.calls, self.sums.unfinished, strict=True)
        return [ns / (n - open_) / NS_PER_MS if n > open_ else None for ns, n, open_ in rows]


def usual(counts: Sequence[int]) -> int:
    """The median of the counts that are not zero."""
    return median_low([count for count in counts if count] or [0])
