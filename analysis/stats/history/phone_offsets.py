"""Finds the changes that commits made to a series, when several phones measured it.

A phone's offset is estimated where it takes over from another, from the build that both measured,
and is taken out before the search. So the levels of a change are those of the average phone.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from analysis.stats.history.change_points import ChangePoint, CommitValue, find_changes
from analysis.stats.policy import Direction
from analysis.stats.spread import median, neighbour_sd

_SWEEPS = 5
_NEAR_COMMITS = 3
_OFFSET_ERRORS = 4
_MAX_LOG_OFFSET = 50
_SURE_VOTES = 3
"""A handover between neighbours outvotes two that span a commit with no result."""


@dataclass(frozen=True, slots=True)
class CommitResult:
    commit: str
    value: float
    before: float | None = None
    """The build that it was compared with, on the same phone."""
    base: str = ""
    setup: str = ""
    """Names the phone and its OS build."""
    suite: str = ""


def changes_by_commits(readings: Sequence[CommitResult], direction: Direction) -> list[ChangePoint]:
    """Returns the changes, oldest first as `readings` are, at the levels of the average phone."""
    values = without_phone_offsets(readings)
    points = [
        CommitValue(r.commit, value, r.suite) for r, value in zip(readings, values, strict=True)
    ]
    places = {reading.commit: place for place, reading in enumerate(readings)}

    def came_with_a_phone(change: ChangePoint) -> bool:
        """Whether it may be what is left of a phone's offset, which one handover gives roughly."""
        first = max(places[change.commit] - _NEAR_COMMITS, 1)
        last = min(places[change.last_commit] + _NEAR_COMMITS, len(readings) - 1)
        if not any(_is_for_good(readings, place) for place in range(first, last + 1)):
            return False
        offset_error = math.sqrt(2) * neighbour_sd(values)
        return abs(change.after - change.before) < _OFFSET_ERRORS * offset_error

    return [change for change in find_changes(points, direction) if not came_with_a_phone(change)]


def without_phone_offsets(readings: Sequence[CommitResult]) -> list[float]:
    """Each value, less its phone's offset from the average phone."""
    if len({reading.setup for reading in readings}) < 2:
        return [reading.value for reading in readings]
    if all(r.value > 0 and (r.before is None or r.before > 0) for r in readings):
        offsets = _offsets(readings, math.log)
        factors = {
            setup: math.exp(-min(max(offset, -_MAX_LOG_OFFSET), _MAX_LOG_OFFSET))
            for setup, offset in offsets.items()
        }
        return [reading.value * factors[reading.setup] for reading in readings]
    offsets = _offsets(readings, float)
    return [reading.value - offsets[reading.setup] for reading in readings]


def _offsets(readings: Sequence[CommitResult], place: Callable[[float], float]) -> dict[str, float]:
    """Returns each phone's offset, by median polish of the gaps where one takes over."""
    offsets = {readings[0].setup: 0.0}
    gaps: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for earlier, later in pairwise(readings):
        # Nothing is compared across a change of suite, so there any offset will do.
        gap = _gap(earlier, later, place) if earlier.suite == later.suite else 0.0
        offsets.setdefault(later.setup, offsets[earlier.setup] + gap)
        if earlier.setup != later.setup and earlier.suite == later.suite:
            # Across a missing commit, the gap also holds whatever that commit did to the app.
            votes = _SURE_VOTES if later.base in ("", earlier.commit, earlier.base) else 1
            gaps[later.setup] += [(earlier.setup, gap)] * votes
            gaps[earlier.setup] += [(later.setup, -gap)] * votes
    for _ in range(_SWEEPS):
        for setup, handovers in gaps.items():
            offsets[setup] = median([offsets[other] + gap for other, gap in handovers])
    # Any one phone as the anchor could change, and move the levels that alerts have recorded.
    average = sum(offsets[reading.setup] / len(readings) for reading in readings)
    return {setup: offset - average for setup, offset in offsets.items()}


def _gap(earlier: CommitResult, later: CommitResult, place: Callable[[float], float]) -> float:
    """Returns the gap between two phones' readings of one build, as nearly as there are any."""
    if later.before is None:
        return place(later.value) - place(earlier.value)
    if later.base and later.base == earlier.base and earlier.before is not None:
        return place(later.before) - place(earlier.before)
    return place(later.before) - place(earlier.value)


def _is_for_good(readings: Sequence[CommitResult], place: int) -> bool:
    """Whether no phone measured both shortly before `place` and shortly after."""
    reach = 2 * _NEAR_COMMITS
    earlier = {reading.setup for reading in readings[max(place - reach, 0) : place]}
    return earlier.isdisjoint(reading.setup for reading in readings[place : place + reach])
