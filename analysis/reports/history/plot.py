"""The geometry of a series' history: its points, noise band, changes, budget and sparkline.

`x` is in percent, so that the plot fits any width while its text keeps its size. `y` is in pixels.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from analysis.reports import wording
from analysis.reports.comparison.plots import Mark, y_axis
from analysis.stats.history.change_points import ChangePoint
from analysis.stats.history.phone_offsets import CommitResult
from analysis.stats.spread import median, neighbour_sd

_TOP, _BOTTOM = 26, 250
_BAND_SDS = 2
_BAND_REACH = 3
"""The band follows the median of this many commits on each side."""
_LABEL_GAP = 14
"""The least distance between the labels of two changes, in percent of the width."""
_CROWDED_POINTS = 90
_MOST_DATES = 4
"""As many as fit side by side on a phone."""


@dataclass(frozen=True)
class Dot:
    commit: str
    day: date
    label: str
    x: float
    y: float


@dataclass(frozen=True)
class Stretch:
    """Commits that were measured with one suite. Its shapes are lists of SVG points."""

    start: float
    line: str
    band: str


@dataclass(frozen=True)
class ChangeMarker:
    start: float
    end: float
    label: str
    is_labelled: bool
    worse: bool


@dataclass(frozen=True)
class HistoryPlot:
    dots: list[Dot]
    dated: list[Dot]
    """Those whose day is written under the axis."""
    stretches: list[Stretch]
    markers: list[ChangeMarker]
    ticks: list[Mark]
    budget: str | None
    budget_y: float | None
    """None also for a budget so far away that showing it would flatten the line."""
    pitch: float
    radius: float
    top: int = _TOP
    bottom: int = _BOTTOM


def plot_history(
    readings: Sequence[CommitResult],
    days: Mapping[str, date],
    changes: Sequence[ChangePoint],
    budget: float | None,
    unit: str,
) -> HistoryPlot:
    values = [reading.value for reading in readings]
    scale = wording.scale_for(abs(median(values)), unit)
    runs = [[r.value for r in run] for _, run in groupby(readings, key=lambda r: r.suite)]
    bands = [_band(run) for run in runs]
    shown = [*values, *(edge for band in bands for edges in band for edge in edges)]
    budgets = [budget] if budget is not None and _is_near(budget, shown) else []
    ticks, y_of = y_axis([*shown, *budgets], *scale, top=_TOP, bottom=_BOTTOM)
    pitch = 100 / len(readings)
    xs = {r.commit: round(pitch * (place + 0.5), 3) for place, r in enumerate(readings)}
    dots = [
        Dot(r.commit, days[r.commit], wording.scaled(r.value, *scale), xs[r.commit], y_of(r.value))
        for r in readings
    ]
    return HistoryPlot(
        dots=dots,
        dated=_dated(dots),
        stretches=list(_stretches(runs, bands, pitch, y_of)),
        markers=_markers(changes, xs, pitch),
        ticks=ticks,
        budget=None if budget is None else wording.scaled(budget, *scale),
        budget_y=y_of(budgets[0]) if budgets else None,
        pitch=round(pitch, 3),
        radius=1.5 if len(readings) > _CROWDED_POINTS else 2.5,
    )


def _dated(dots: Sequence[Dot]) -> list[Dot]:
    """Chooses the dots that get a date: evenly spaced, and no day twice running."""
    places = (int(len(dots) * (part + 0.5) / _MOST_DATES) for part in range(_MOST_DATES))
    return [next(same) for _, same in groupby((dots[at] for at in places), lambda dot: dot.day)]


def _band(values: Sequence[float]) -> list[tuple[float, float]]:
    """Returns the noise band about a running median, which keeps steps sharp."""
    reach = _BAND_SDS * neighbour_sd(values)
    levels = (
        median(values[max(place - _BAND_REACH, 0) : place + _BAND_REACH + 1])
        for place in range(len(values))
    )
    return [(level - reach, level + reach) for level in levels]


def _is_near(budget: float, values: Sequence[float]) -> bool:
    reach = max(map(abs, values)) / 2
    return min(values) - reach <= budget <= max(values) + reach


def _stretches(
    runs: Sequence[Sequence[float]],
    bands: Sequence[Sequence[tuple[float, float]]],
    pitch: float,
    y_of: Callable[[float], float],
) -> Iterator[Stretch]:
    def corners(first: int, values: Sequence[float]) -> list[str]:
        return [f"{pitch * (at + 0.5):.3f},{y_of(v)}" for at, v in enumerate(values, first)]

    first = 0
    for run, band in zip(runs, bands, strict=True):
        lows, highs = (corners(first, edge) for edge in zip(*band, strict=True))
        outline = " ".join([*lows, *reversed(highs)])
        yield Stretch(round(pitch * first, 3), " ".join(corners(first, run)), outline)
        first += len(run)


def _markers(
    changes: Sequence[ChangePoint], xs: dict[str, float], pitch: float
) -> list[ChangeMarker]:
    markers = []
    free_from = 0.0
    for change in changes:
        start, end = xs[change.commit] - pitch / 2, xs[change.last_commit] + pitch / 2
        middle = (start + end) / 2
        is_labelled = middle >= free_from
        if is_labelled:
            free_from = middle + _LABEL_GAP
        label = "from zero" if change.change_pct is None else wording.percent(change.change_pct)
        markers.append(
            ChangeMarker(round(start, 3), round(end, 3), label, is_labelled, change.worse)
        )
    return markers


def plot_sparkline(values: Sequence[float], least_span: float = 0) -> list[str]:
    """Returns SVG points in a box of 100 by 20. `least_span` keeps noise from filling it."""
    if not values:
        return []
    middle = (min(values) + max(values)) / 2
    span = max(max(values) - min(values), least_span) or 1
    steps = max(len(values) - 1, 1)
    return [
        f"{100 - 100 * back / steps:.1f},{10 - 18 * (value - middle) / span:.1f}"
        for back, value in zip(range(len(values) - 1, -1, -1), values, strict=True)
    ]
