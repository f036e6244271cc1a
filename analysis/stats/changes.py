"""Finds what a gate cannot see: steps and slow creep in a metric's history."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np

from analysis.stats.directions import direction_of
from analysis.stats.policy import Direction
from analysis.stats.ramps import MIN_POINTS, Floats, fit_ramps
from analysis.stats.samples import Samples
from analysis.stats.spread import finite, median
from analysis.values import Value

MIN_CHANGE_PCT = 3.0
"""A phone wanders by about this much on its own, so smaller changes are left out."""
_MIN_SD = 0.003


class Point(NamedTuple):
    commit: str
    value: float
    epoch: str = ""
    """Names the phone, OS and suite. No change is sought across a change of epoch."""


class ChangeKind(StrEnum):
    STEP = "step"
    CREEP = "creep"


class Change(Value):
    commit: str
    """The commit of a step, or the first of a creep."""
    last_commit: str
    kind: ChangeKind
    change_pct: float | None
    """None for a change away from zero."""
    before: float
    after: float
    worse: bool


class MetricChange(Change):
    scenario: str
    metric: str
    unit: str


class HistoryChanges(Value):
    """Its JSON is a public format."""

    changes: tuple[MetricChange, ...]
    """Worst first."""
    warnings: tuple[str, ...] = ()


def find_changes(points: Sequence[Point], direction: Direction) -> list[Change]:
    """The changes in one series, oldest first, as `points` are."""
    epochs = (list(run) for _, run in groupby(points, key=lambda point: point.epoch))
    return [change for epoch in epochs for change in _changes_within(epoch, direction)]


def changes_in_history(history: Iterable[tuple[str, Samples]]) -> HistoryChanges:
    """The changes in every metric of a history of commits, oldest first, and their samples."""
    series: dict[tuple[str, str], dict[str, list[float]]] = {}
    units: dict[tuple[str, str], str] = {}
    for commit, block in history:
        key = block.scenario, block.metric
        series.setdefault(key, {}).setdefault(commit, []).extend(block.values)
        units[key] = units.get(key) or block.unit
    changes = []
    for (scenario, metric), commits in series.items():
        unit = units[scenario, metric]
        points = [Point(commit, median(values)) for commit, values in commits.items() if values]
        changes += [
            MetricChange(scenario=scenario, metric=metric, unit=unit, **change.model_dump())
            for change in find_changes(points, direction_of(metric, unit))
        ]
    short = sum(len(commits) < MIN_POINTS for commits in series.values())
    warning = f"Not searched, for having fewer than {MIN_POINTS} commits: {short} of the metrics."
    return HistoryChanges(
        changes=tuple(sorted(changes, key=_severity)), warnings=(warning,) if short else ()
    )


def _changes_within(points: Sequence[Point], direction: Direction) -> Iterator[Change]:
    values = np.array([point.value for point in points], dtype=np.float64)
    span = float(np.abs(values).max()) or 1.0
    if values.min() > 0:
        ramps = fit_ramps(np.log(values), _MIN_SD)
    else:
        typical = float(np.median(np.abs(values / span)))
        ramps = fit_ramps(values / span, _MIN_SD * max(typical, 1e-3))
    for ramp in ramps:
        before, after = (_level(values, span, fitted) for fitted in (ramp.before, ramp.after))
        change_pct = finite((after - before) / abs(before) * 100) if before else None
        if before == after or (change_pct is not None and abs(change_pct) < MIN_CHANGE_PCT):
            continue
        yield Change(
            commit=points[ramp.start + 1].commit,
            last_commit=points[ramp.end].commit,
            kind=ChangeKind.STEP if ramp.is_step else ChangeKind.CREEP,
            change_pct=change_pct,
            before=before,
            after=after,
            worse=direction is (Direction.LOWER if after > before else Direction.HIGHER),
        )


def _level(values: Floats, span: float, fitted: float) -> float:
    """A fitted level in the metric's unit. Rounding restores a level that is exactly zero."""
    if values.min() > 0:
        return math.exp(min(fitted, math.log(span)))
    return min(max(round(fitted, 12), -1), 1) * span


def _severity(change: Change) -> tuple[bool, float]:
    return not change.worse, -abs(math.inf if change.change_pct is None else change.change_pct)
