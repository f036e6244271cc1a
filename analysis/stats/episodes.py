"""Tells a change that was seen before from a new one, and when it is over.

An estimate moves as points arrive: a step shifts by a commit, and steps merge into creep.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.stats.changes import Change
from analysis.stats.spread import median

RECOVERY_COMMITS = 3
_SAME_WITHIN_COMMITS = 1
_SHIFT_WITHIN_COMMITS = 10
_LEFT_WHEN_OVER = 1 / 3
_BUDGET_MARGIN = 0.05


@dataclass(frozen=True, slots=True)
class Span:
    """The places, in a history, of the first and last commit of a change."""

    first: int
    last: int

    def distance(self, other: "Span") -> int:
        return max(self.first - other.last, other.first - self.last, 0)


def found_again(known: Span, found: Sequence[Span], *, is_over: bool) -> list[int]:
    """Which of the changes found now are the known one. One that is over has stopped moving."""
    distances = [known.distance(span) for span in found]
    nearest = min(distances, default=0)
    reach = nearest if nearest <= _SHIFT_WITHIN_COMMITS and not is_over else 0
    reach = max(reach, _SAME_WITHIN_COMMITS)
    return [index for index, distance in enumerate(distances) if distance <= reach]


def is_undone(change: Change, changes: Sequence[Change]) -> bool:
    """Whether the changes that follow it take most of it back."""
    rise = left = change.after - change.before
    for later in changes[changes.index(change) + 1 :]:
        left += later.after - later.before
        if left / rise <= _LEFT_WHEN_OVER:
            return True
    return False


def is_back(before: float, after: float, values: Sequence[float]) -> bool:
    """Whether the latest values lie at the level before a change."""
    return (median(values[-RECOVERY_COMMITS:]) - before) / (after - before) <= _LEFT_WHEN_OVER


def is_within_budget(excesses: Sequence[float], budget: float) -> bool:
    """Clearly or lastingly, so that a series that sits at its budget alerts once."""
    is_clear = excesses[-1] <= -_BUDGET_MARGIN * budget
    return is_clear or max(excesses[-RECOVERY_COMMITS:]) <= 0
