"""The latest values of many series at once, each on its trunk, for sparklines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from analysis.commits.branches import TRUNKS
from analysis.models import Point, Series
from analysis.stats.history.phone_offsets import CommitResult, without_phone_offsets
from analysis.stats.spread import median

TREND_POINTS = 30
_LEVEL_POINTS = 3


@dataclass(frozen=True)
class Trend:
    series: Series
    values: list[float]
    """As the average phone would give them, in the order in which their commits arrived."""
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


def trends_of(every_series: Sequence[Series]) -> list[Trend]:
    """Reads the trends in two queries, however many series there are and however long."""
    points = Point.objects.filter(series=OuterRef("pk"), flag="")
    branches = [points.filter(branch=trunk) for trunk in TRUNKS] + [points.order_by("-id")]
    on_trunk = points.filter(branch=OuterRef("trunk")).order_by("-revision_id")
    starts = (
        Series.objects.filter(pk__in=[series.pk for series in every_series])
        .annotate(trunk=Coalesce(*(Subquery(it.values("branch")[:1]) for it in branches)))
        .annotate(start=Subquery(on_trunk.values("revision")[TREND_POINTS - 1 : TREND_POINTS]))
    )
    stretches = [
        Q(series=pk, flag="", branch=trunk or "", revision__gte=start or 0)
        for pk, trunk, start in starts.values_list("pk", "trunk", "start")
    ]
    latest = Point.objects.filter(reduce(or_, stretches, Q(pk__in=[])))
    facts = ("revision__commit", "value", "before", "base", "setup", "suite_fingerprint")
    readings: dict[int, dict[int, CommitResult]] = defaultdict(dict)
    for pk, revision, _, *reading in sorted(latest.values_list("series", "revision", "id", *facts)):
        readings[pk][revision] = CommitResult(*reading)
    rows = ((series, list(readings[series.pk].values())) for series in every_series)
    return [Trend(s, without_phone_offsets(it), it[-1].value if it else None) for s, it in rows]
