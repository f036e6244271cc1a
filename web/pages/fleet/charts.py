"""The geometry of a phone's charts. `x` is in percent of the width, and `y` in pixels. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean

from analysis.reports import wording
from analysis.reports.comparison.plots import Mark, y_axis

Readings = Sequence[tuple[datetime, float]]

_TOP, _BOTTOM = 6, 110
_COLUMNS = 96
_BRIDGED_COLUMNS, _BRIDGED = 4, timedelta(minutes=20)
"""A line breaks at a longer gap, so that it claims nothing of a time without readings."""


@dataclass(frozen=True)
class Chart:
    label: str
    line: str
    """An SVG path, as `dots` is."""
    dots: str
    ticks: list[Mark]
    limits: list[float]
    start: datetime
    end: datetime
    summary: str
    bottom: int = _BOTTOM


def plot(
    label: str,
    unit: str,
    span: tuple[datetime, datetime],
    line: Readings = (),
    dots: Readings = (),
    limits: Sequence[float] = (),
) -> Chart | None:
    values = [value for _, value in (*line, *dots)]
    if not values:
        return None
    scale = wording.scale_for(max(map(abs, values)), unit)
    ticks, y_of = y_axis([*values, *limits], *scale, top=_TOP, bottom=_BOTTOM)

    def path(readings: Readings, bridged: int) -> str:
        moves, last = [], None
        for column, value in _by_column(readings, *span):
            point = f"{100 * column / _COLUMNS:.2f},{y_of(value)}"
            is_joined = last is not None and column - last <= bridged
            moves.append(f"L{point}" if is_joined else f"M{point}h0")
            last = column
        return "".join(moves)

    low, high = (wording.scaled(round(end, 1), *scale) for end in (min(values), max(values)))
    return Chart(
        label,
        path(line, max(_BRIDGED_COLUMNS, _COLUMNS * _BRIDGED // (span[1] - span[0]))),
        path(dots, 0),
        ticks,
        [y_of(limit) for limit in limits],
        *span,
        summary=low if low == high else f"{low} to {high}",
    )


def _by_column(readings: Readings, start: datetime, end: datetime) -> list[tuple[int, float]]:
    """Averages the readings in each column, so that two weeks weigh no more than a day."""
    columns = defaultdict(list)
    for at, value in readings:
        share = (at - start) / (end - start)
        columns[round(_COLUMNS * min(1, max(0, share)))].append(value)
    return sorted((column, fmean(values)) for column, values in columns.items())
