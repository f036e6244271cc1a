"""How much of a path's extra work reaches the scenario's end. Slack on the way absorbs the rest."""

import numpy as np

from analysis.blame.significance import rise
from analysis.blame.timings import SCENARIO, Timings
from analysis.stats.rows import Floats, Ints, means, ratio
from analysis.traces.diff.significance import INSTALL_OFFSET

_DOUBT = 3
"""Standard errors by which a caller may seem to have grown less than its callee made it."""
_MIN_REACH = 0.05
"""If less than this share of a path's extra work seems to arrive, that is noise."""
_MAX_GAP = 0.25
"""Of the caller's rise, however noisy it is."""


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
        """Returns, for each path, the least of its own limit and its callers'."""
        narrowest: list[float] = [*limits_ms[:-1].tolist(), np.inf]
        for path, parent in enumerate(self._parents):
            narrowest[path] = min(narrowest[path], narrowest[parent])
        return np.array(narrowest)


def with_hidden_waits(parents: Ints, before: Timings, after: Timings) -> Timings:
    """Returns `after`, counting as waiting a caller's extra own time that matches a callee's rise.

    Clocks of two services can disagree, and an edited trace may not move the calls that follow. The
    callee then seems to run beside its neighbours, and the caller to spend the time by itself.
    """
    total, own = rise(before.total_ms, after.total_ms), rise(before.own_ms, after.own_ms)
    grown_ms = total.shift[parents]
    gap_ms = np.minimum(_DOUBT * np.hypot(total.error, total.error[parents]), _MAX_GAP * grown_ms)
    has_grown = total.shift > INSTALL_OFFSET * means(before.total_ms)
    seems_busy = has_grown & (own.shift > INSTALL_OFFSET * total.shift) & (own.shift > own.error)
    is_awaited = has_grown & seems_busy[parents] & (np.abs(total.shift - grown_ms) < gap_ms)
    is_awaited[SCENARIO] = False
    waited_ms = np.zeros_like(after.own_ms)
    callers = parents[is_awaited]
    waited_ms[callers] = own.shift[callers, None]
    for path, parent in enumerate(parents[:-1].tolist()):
        is_awaited[path] |= is_awaited[parent]
    return after._replace(
        own_ms=after.own_ms - waited_ms,
        critical_ms=np.where(is_awaited[:, None], after.total_ms, after.critical_ms),
    )
