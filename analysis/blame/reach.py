"""How much of a path's extra work reaches the scenario's end. Slack on the way absorbs the rest."""

import numpy as np

from analysis.blame.statistics.rises import rise
from analysis.blame.timings import SCENARIO, Timings
from analysis.stats.rows import Floats, Ints, means, ratio

_DOUBT = 3
"""Standard errors by which a caller may seem to have grown less than it has."""
_MIN_REACH = 0.05
"""If less than this share of a path's extra work seems to arrive, that is noise."""


class Reach:
    def __init__(self, parents: Ints, before: Timings, after: Timings) -> None:
        self._parents: list[int] = parents[:-1].tolist()
        total = rise(before.total_ms, after.total_ms)
        waited = rise(before.total_ms - before.own_ms, after.total_ms - after.own_ms)
        critical_share = np.nan_to_num(ratio(means(before.critical_ms), means(before.total_ms)))
        saved_ms = self._saved_below(-total.shift, critical_share)
        room_ms = np.maximum(np.minimum(total.shift, waited.shift) + saved_ms, 0)
        critical_ms = means(after.critical_ms)
        self._most_room_ms = room_ms + _DOUBT * total.error
        self._likely_ms = self._narrowest(np.minimum(room_ms[parents], critical_ms))
        self._most_ms = self._narrowest(np.minimum(self._most_room_ms[parents], critical_ms))

    def added_ms(self, work_ms: Floats) -> Floats:
        part_ms = np.where(self._likely_ms < _MIN_REACH * work_ms, 0, self._likely_ms)
        return np.where(work_ms <= self._most_ms, work_ms, part_ms)

    def together_ms(self, added_ms: Floats) -> float:
        """Returns the joint delay. Two slow calls side by side delay their caller only once."""
        from_callees_ms = np.zeros_like(added_ms)
        for path in reversed(range(len(self._parents))):
            passed_ms = min(from_callees_ms[path], self._most_room_ms[path])
            from_callees_ms[self._parents[path]] += added_ms[path] + passed_ms
        return float(from_callees_ms[SCENARIO])

    def _saved_below(self, saved_ms: Floats, critical_share: Floats) -> Floats:
        """Returns what faster callees saved each path, which hides but excuses no other cost."""
        below_ms = [0.0] * len(saved_ms)
        callees = zip(self._parents, saved_ms.tolist(), critical_share.tolist(), strict=False)
        for path, (parent, own_ms, share) in reversed(list(enumerate(callees))):
            below_ms[parent] += max(own_ms, below_ms[path]) * share
        return np.array(below_ms)

    def _narrowest(self, limits_ms: Floats) -> Floats:
        """For each path, the least of its own limit and its callers'."""
        narrowest: list[float] = [*limits_ms[:-1].tolist(), np.inf]
        for path, parent in enumerate(self._parents):
            narrowest[path] = min(narrowest[path], narrowest[parent])
        return np.array(narrowest)
