"""Tells a change that was seen before from a new one, and when it is over.

An estimate moves as points arrive: a step shifts by a commit, and steps merge into creep.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from analysis.stats.history.change_points import ChangePoint, ChangePointKind, change_pct
from analysis.stats.spread import median

_RECOVERY_COMMITS = 3
_SAME_WITHIN_COMMITS = 1
_CREEP_PAUSE_COMMITS = 3
_STAIRS_WITHIN_COMMITS = 5
_SHIFT_WITHIN_COMMITS = 10
_LEFT_WHEN_OVER = 1 / 3
_BUDGET_MARGIN = 0.05


@dataclass(frozen=True, slots=True)
class ChangeRange:
    """A change within a history: the places of its first and last commit, and its levels."""

    first: int
    last: int
    before: float
    after: float

    @classmethod
    def of(cls, change: ChangePoint, places: Mapping[str, int]) -> "ChangeRange":
        return cls(places[change.commit], places[change.last_commit], change.before, change.after)

    def distance(self, other: "ChangeRange") -> int:
        return max(self.first - other.last, other.first - self.last, 0)

    def accounts_for(self, other: "ChangeRange") -> bool:
        low, high = sorted((self.before, self.after))
        return low < (other.before + other.after) / 2 < high


def _merged(first: ChangePoint, last: ChangePoint) -> ChangePoint:
    whole = {"last_commit": last.last_commit, "after": last.after, "kind": ChangePointKind.CREEP}
    return first.model_copy(update=whole | {"change_pct": change_pct(first.before, last.after)})


def with_stairs_joined(
    changes: Sequence[ChangePoint], places: Mapping[str, int], red: Container[str]
) -> list[ChangePoint]:
    """Joins close changes, since noise cuts creep into stairs. A `red` commit's stays its own."""

    def is_stair(earlier: ChangePoint, later: ChangePoint) -> bool:
        is_close = places[later.commit] - places[earlier.last_commit] <= _STAIRS_WITHIN_COMMITS
        return is_close and all(c.worse and c.commit not in red for c in (earlier, later))

    joined = list(changes[:1])
    for earlier, later in pairwise(changes):
        joined.append(_merged(joined.pop(), later) if is_stair(earlier, later) else later)
    return joined


def found_again(known: ChangeRange, found: Sequence[ChangeRange], *, is_over: bool) -> list[int]:
    """Which of the changes found now are the known one: it may have moved, grown or split."""
    nearest = min(found, key=known.distance, default=None)

    def is_same(other: ChangeRange) -> bool:
        distance = known.distance(other)
        if is_over or distance > _SHIFT_WITHIN_COMMITS:
            return distance <= _SAME_WITHIN_COMMITS
        is_creep = known.first < known.last
        goes_on = is_creep and distance <= _CREEP_PAUSE_COMMITS
        return other is nearest or goes_on or known.accounts_for(other)

    return [index for index, other in enumerate(found) if is_same(other)]


def is_undone(change: ChangePoint, changes: Sequence[ChangePoint]) -> bool:
    """Whether the changes that follow it take most of it back."""
    rise = left = change.after - change.before
    for later in changes[changes.index(change) + 1 :]:
        left += later.after - later.before
        if left / rise <= _LEFT_WHEN_OVER:
            return True
    return False


def has_recovered(before: float, after: float, values: Sequence[float]) -> bool:
    """Whether the latest values lie at the level before a change."""
    rise = after - before
    return not rise or (median(values[-_RECOVERY_COMMITS:]) - before) / rise <= _LEFT_WHEN_OVER


def has_passed(known: ChangeRange, values: Sequence[float]) -> bool:
    """Whether most values since a change, and not only the latest, lie at the level before it."""
    stretches = values, [median(values[known.first :])]
    return all(has_recovered(known.before, known.after, it) for it in stretches)


def with_lapsed(
    found: Sequence[ChangePoint],
    earlier: Sequence[ChangePoint],
    places: Mapping[str, int],
    values: Sequence[float],
) -> list[ChangePoint]:
    """Adds the changes for the worse that only an earlier look found, unless they have passed."""
    ranges = [ChangeRange.of(it, places) for it in found if it.worse]

    def has_lapsed(known: ChangeRange) -> bool:
        return not (found_again(known, ranges, is_over=False) or has_passed(known, values))

    lapsed = [it for it in earlier if it.worse and has_lapsed(ChangeRange.of(it, places))]
    return sorted([*found, *lapsed], key=lambda it: places[it.commit])


def breach_of(excesses: Sequence[float], budget: float) -> list[int]:
    """Returns the places that are past a budget, since it was last clearly or lastingly kept.

    So a series that hovers at its budget alerts once.
    """
    over: list[int] = []
    for place, excess in enumerate(excesses):
        if excess > 0:
            over.append(place)
        elif over and (excess <= -_BUDGET_MARGIN * budget or place - over[-1] >= _RECOVERY_COMMITS):
            over = []
    return over
