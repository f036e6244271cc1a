"""The geometry of plain line charts. `x` is in percent of the width, and `y` in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from analysis.reports import wording
from analysis.reports.plots import Mark, y_axis

_TOP, _BOTTOM = 6, 130


@dataclass(frozen=True)
class TimePlot:
    line: list[str]
    ticks: list[Mark]
    limits: list[float]
    start: datetime
    end: datetime
    summary: str
    bottom: int = _BOTTOM


def plot_sparkline(values: Sequence[float], least_span: float = 0) -> list[str]:
    """SVG points in a box of 100 by 20. `least_span` keeps mere noise from filling its height."""
    if not values:
        return []
    middle = (min(values) + max(values)) / 2
    span = max(max(values) - min(values), least_span) or 1
    steps = max(len(values) - 1, 1)
    return [
        f"{100 - 100 * back / steps:.1f},{10 - 18 * (value - middle) / span:.1f}"
        for back, value in zip(range(len(values) - 1, -1, -1), values, strict=True)
    ]


def plot_over_time(
    readings: Sequence[tuple[datetime, float]], unit: str, limits: Sequence[float] = ()
) -> TimePlot | None:
    if not readings:
        return None
    readings = sorted(readings)
    values = [value for _, value in readings]
    scale = wording.scale_for(max(map(abs, values)), unit)
    ticks, y_of = y_axis([*values, *limits], *scale, top=_TOP, bottom=_BOTTOM)
    start, end = readings[0][0], readings[-1][0]
    span_s = (end - start).total_seconds() or 1
    low, high, last = (wording.scaled(v, *scale) for v in (min(values), max(values), values[-1]))
    return TimePlot(
        line=[
            f"{100 - 100 * (end - at).total_seconds() / span_s:.2f},{y_of(value)}"
            for at, value in readings
        ],
        ticks=ticks,
        limits=[y_of(limit) for limit in limits],
        start=start,
        end=end,
        summary=f"from {low} to {high}, and last {last}",
    )
