"""Finds what a gate cannot see: steps and slow creep in a metric's history."""

import math
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from analysis.stats.directions import direction_of
from analysis.stats.history.ramps import MIN_POINTS, MIN_SLOPE_COMMITS, Ramp, fit_ramps, last_jump
from analysis.stats.policy import Direction
from analysis.stats.rows import Floats
from analysis.stats.samples import SampleHistory
from analysis.stats.spread import finite, median
from analysis.values import Value

MIN_CHANGE_PCT = 3.0
"""A phone wanders by about this much on its own, so smaller changes are left out."""
MIN_JUMP_PCT = 10.0
"""The least change that the newest commit can show on its own."""
_MIN_SD = 0.003
_RARE_SPIKES = 0.02
"""The share of commits that may have jumped as far and come back, for a jump to count."""


class CommitValue(NamedTuple):
    commit: str
    value: float
    epoch: str = ""
    """Names the phone, OS and suite. No change is sought across a change of epoch."""


class ChangePointKind(StrEnum):
    STEP = "step"
    CREEP = "creep"


class ChangePoint(Value):
    commit: str
    """The commit of a step, or the first of a creep."""
    last_commit: str
    kind: ChangePointKind
    change_pct: float | None
    """None for a change away from zero."""
    before: float
    after: float
    worse: bool


class MetricChange(ChangePoint):
    scenario: str
    metric: str
    unit: str
    confirmed: bool = True
    """False for a step that only the newest commit shows so far."""


class HistoryChanges(Value):
    """The changes in a history. Its JSON is a public format."""

    changes: tuple[MetricChange, ...]
    """Worst first."""
    warnings: tuple[str, ...] = ()


def find_changes(points: Sequence[CommitValue], direction: Direction) -> list[ChangePoint]:
    """The changes in one series, oldest first, as `points` are. One value alone is a spike."""
    epochs = (list(run) for _, run in groupby(points, key=attrgetter("epoch")))
    return [change for epoch in epochs for change in _changes_within(epoch, direction)]


def changes_in_history(history: SampleHistory) -> HistoryChanges:
    """The changes in every metric of a history, and a large step at its newest commit."""
    series: dict[tuple[str, str], dict[str, list[float]]] = {}
    units: dict[tuple[str, str], str] = {}
    for commit, block in history.blocks:
        key = block.scenario, block.metric
        series.setdefault(key, {}).setdefault(commit, []).extend(block.values)
        units[key] = units.get(key) or block.unit
    changes, warnings = [], list(history.warnings)
    for (scenario, metric), commits in series.items():
        unit = units[scenario, metric]
        points = [
            CommitValue(commit, median(values)) for commit, values in commits.items() if values
        ]
        direction = direction_of(metric, unit)
        names: dict[str, Any] = {"scenario": scenario, "metric": metric, "unit": unit}
        found = [MetricChange(**names, **it.model_dump()) for it in find_changes(points, direction)]
        step, spikes = _newest_step(points, direction)
        if step and spikes <= _RARE_SPIKES * len(points):
            found = [change for change in found if change.commit != step.commit]
            found.append(MetricChange(**names, **step.model_dump(), confirmed=False))
        elif step:
            warnings.append(
                f"{metric} of {scenario} went from {step.before:g} to {step.after:g} at the newest "
                f"commit, {step.commit}. {spikes} of the earlier commits jumped about as far and "
                "came back, so it takes another commit to tell."
            )
        changes += found
    if short := sum(len(commits) < MIN_POINTS for commits in series.values()):
        warnings.append(
            f"Not searched, for having fewer than {MIN_POINTS} commits: {short} of the metrics."
        )
    return HistoryChanges(changes=tuple(sorted(changes, key=_severity)), warnings=tuple(warnings))


def _newest_step(
    points: Sequence[CommitValue], direction: Direction
) -> tuple[ChangePoint | None, int]:
    """A jump for the worse at the last point, which a fit takes for a spike; and earlier spikes."""
    if len(points) < MIN_POINTS or direction is Direction.NONE:
        return None, 0
    values = np.array([point.value for point in points])
    series, min_sd = _for_fitting(values)
    jump = last_jump(series if direction is Direction.LOWER else -series, min_sd)
    if jump is None:
        return None, 0
    before, last = points[jump.level_at].value, points[-1]
    if abs(last.value - before) <= abs(before) * (MIN_JUMP_PCT / 100):
        return None, 0
    ramp = Ramp(len(points) - 2, len(points) - 1, before, last.value)
    return _change_of(ramp, points, direction), jump.earlier_spikes


def _changes_within(points: Sequence[CommitValue], direction: Direction) -> list[ChangePoint]:
    ramps = _joined(_ramps_of(np.array([point.value for point in points])))
    return [_change_of(ramp, points, direction) for ramp in ramps if not _is_small(ramp)]


def _change_of(ramp: Ramp, points: Sequence[CommitValue], direction: Direction) -> ChangePoint:
    return ChangePoint(
        commit=points[ramp.start + 1].commit,
        last_commit=points[ramp.end].commit,
        kind=ChangePointKind.STEP if ramp.is_step else ChangePointKind.CREEP,
        change_pct=change_pct(ramp.before, ramp.after),
        before=ramp.before,
        after=ramp.after,
        worse=direction is (Direction.LOWER if ramp.after > ramp.before else Direction.HIGHER),
    )


def _for_fitting(values: Floats) -> tuple[Floats, float]:
    """Logarithms if all values have one, or else values within 1; and the least noise in them."""
    if values.min() > 0:
        return np.log(values), _MIN_SD
    scaled = values / (float(np.abs(values).max()) or 1.0)
    return scaled, _MIN_SD * max(float(np.median(np.abs(scaled))), 1e-3)


def _ramps_of(values: Floats) -> list[Ramp]:
    """Fits the ramps of a series, with their levels in the metric's unit."""
    span = float(np.abs(values).max()) or 1.0
    positive = values.min() > 0
    ramps = fit_ramps(*_for_fitting(values))

    def level(fitted: float) -> float:
        if positive:
            return math.exp(min(fitted, math.log(span)))
        # Rounding restores a level that is exactly zero.
        return min(max(round(fitted, 12), -1), 1) * span

    return [Ramp(ramp.start, ramp.end, level(ramp.before), level(ramp.after)) for ramp in ramps]


def _joined(ramps: Sequence[Ramp]) -> Iterator[Ramp]:
    """Joins the stairs of a staircase into one change, since a quiet series shows creep so."""
    runs: list[list[Ramp]] = []
    for ramp in ramps:
        if runs and _continues(runs[-1][-1], ramp):
            runs[-1].append(ramp)
        else:
            runs.append([ramp])
    for run in runs:
        whole = Ramp(run[0].start, run[-1].end, run[0].before, run[-1].after)
        is_creep = whole.end - whole.start >= MIN_SLOPE_COMMITS or all(map(_is_small, run))
        yield from [whole] if is_creep else run


def _continues(earlier: Ramp, later: Ramp) -> bool:
    if (earlier.after > earlier.before) != (later.after > later.before):
        return False
    if _is_small(earlier) and _is_small(later):
        return True
    gentler, steeper = sorted(abs(ramp.rise_per_commit) for ramp in (earlier, later))
    return later.start - earlier.end <= 1 and steeper < 3 * gentler


def change_pct(before: float, after: float) -> float | None:
    return finite((after - before) / abs(before) * 100) if before else None


def _is_small(ramp: Ramp) -> bool:
    return abs(ramp.after - ramp.before) <= abs(ramp.before) * (MIN_CHANGE_PCT / 100)


def _severity(change: ChangePoint) -> tuple[bool, float]:
    return not change.worse, -abs(math.inf if change.change_pct is None else change.change_pct)
