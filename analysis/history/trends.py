"""The latest values of many series at once, each on its trunk, for sparklines."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.history.latest import latest_points
from analysis.history.series import History
from analysis.models import Series
from analysis.stats.history.phone_offsets import without_phone_offsets
from analysis.stats.spread import median

TREND_POINTS = 30
_LEVEL_POINTS = 3


@dataclass(frozen=True)
class Trend:
    series: Series
    values: list[float]
    """As the average phone would give them, oldest commit first."""
    latest: float | None
    """As it was measured."""

    @property
    def change_pct(self) -> float | None:
        """The change from its first few commits to its last few, so no odd commit moves it."""
        ends = min(_LEVEL_POINTS, len(self.values) // 2)
        if not ends or (first := median(self.values[:ends])) <= 0:
            return None
        return 100 * (median(self.values[-ends:]) / first - 1)

    @property
    def least_span(self) -> float:
        """The least range for its plot, so that a move within the threshold looks small."""
        return abs(self.values[-1]) * self.series.threshold_pct / 50 if self.values else 0


def trends_of(every_series: Sequence[Series], beside: History | None = None) -> list[Trend]:
    """Returns each series' trend. That of the history which they stand `beside` is its end."""
    latest = latest_points([series.pk for series in every_series], TREND_POINTS)
    readings = {pk: [point.reading for point in points] for pk, points in latest.items()}
    if beside:
        readings[beside.series.pk] = beside.readings[-TREND_POINTS:]
    rows = ((series, readings.get(series.pk, [])) for series in every_series)
    return [Trend(s, without_phone_offsets(it), it[-1].value if it else None) for s, it in rows]
