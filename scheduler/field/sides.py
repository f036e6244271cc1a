"""Reads the two sides of a rollout from the stored sketches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta

from django.db.models import QuerySet, Sum

from analysis.field.comparison import STATISTICS, FieldSeries, Stratum
from analysis.field.samples import baseline_flags
from analysis.field.sketch import LatencySketch
from analysis.limits import MAX_FIELD_SERIES_COMPARED
from analysis.values import Value
from scheduler.field.names import Kind, known_to_lab
from scheduler.models import FieldName, WeeklySketch
from scheduler.models.field import REST_OF_WEEK

_BEFORE_A_ROLLOUT = timedelta(days=28) + REST_OF_WEEK


class FieldLevel(Value):
    """What users saw of one series, on whichever phones they had."""

    scenario: str
    metric: str
    unit: str
    samples: int
    percentiles: tuple[float, ...]
    """p50, p90 and p99."""

    @property
    def series(self) -> FieldSeries:
        return FieldSeries(self.scenario, self.metric, self.unit)

    @property
    def by_statistic(self) -> list[tuple[str, float]]:
        return list(zip(STATISTICS, self.percentiles, strict=True))


class SketchedSide(Mapping[FieldSeries, Mapping[Stratum, LatencySketch]]):
    """Merges a series' sketches when it is asked for, so that only one is in memory at a time."""

    def __init__(
        self,
        rows: QuerySet[WeeklySketch],
        takes_flags: Callable[[list[str]], bool] = lambda _: True,
        by_version: bool = False,
    ) -> None:
        self._rows, self._takes_flags, self._by_version = rows, takes_flags, by_version
        self.samples: Counter[FieldSeries] = Counter()
        self.versions: set[str] = set()
        self.levels: dict[FieldSeries, FieldLevel] = {}
        """Of each series that has been read."""
        groups = rows.values_list("version", "flags", *FieldSeries._fields)
        for version, flags, *names, samples in groups.annotate(total=Sum("samples")).iterator():
            if takes_flags(flags.split()):
                self.samples[FieldSeries(*names)] += samples
                self.versions.add(version)

    def keep_only(self, series: set[FieldSeries]) -> None:
        self.samples = Counter({it: count for it, count in self.samples.items() if it in series})

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[FieldSeries]:
        return iter(self.samples)

    def __contains__(self, series: object) -> bool:
        return series in self.samples

    def __getitem__(self, series: FieldSeries) -> Mapping[Stratum, LatencySketch]:
        if series not in self.samples:
            raise KeyError(series)
        rows = self._rows.filter(version__in=self.versions, **series._asdict())
        strata: dict[Stratum, LatencySketch] = defaultdict(LatencySketch)
        columns = "flags", "device_model", "os_version", "version", "sketch"
        for flags, model, system, version, data in rows.values_list(*columns).iterator():
            if self._takes_flags(flags.split()):
                stratum = Stratum(model, system, version if self._by_version else "")
                strata[stratum].merge(LatencySketch.from_bytes(bytes(data)))
        whole = LatencySketch()
        for sketch in strata.values():
            whole.merge(sketch)
        if whole.count:  # Retention may have removed them meanwhile.
            percentiles = tuple(map(whole.quantile, STATISTICS.values()))
            self.levels[series] = FieldLevel(
                **series._asdict(), samples=whole.count, percentiles=percentiles
            )
        return dict(strata)


def sides_of(subject: FieldName, baseline: FieldName | None) -> tuple[SketchedSide, SketchedSide]:
    """Returns before and after. Each grows from a fixed day, as repeated looks require."""
    rows = WeeklySketch.objects.filter(project=subject.project_id)
    if subject.kind == Kind.FLAG:
        flag, since = subject.name, subject.first_day - _BEFORE_A_ROLLOUT
        rows = rows.filter(week__gte=since)
        after = SketchedSide(rows, lambda flags: flag in flags, by_version=True)
        rows = rows.filter(version__in=after.versions)
        totals = rows.values_list("flags").annotate(Sum("samples"))
        wanted = baseline_flags(flag, {tuple(flags.split()): count for flags, count in totals})
        before = SketchedSide(rows, lambda flags: tuple(flags) in wanted, by_version=True)
        before.keep_only(set(after))
    else:
        after, before = SketchedSide(rows.filter(version=subject.name)), SketchedSide(rows.none())
        if baseline:
            since = min(subject.first_day, baseline.last_day) - _BEFORE_A_ROLLOUT
            before = SketchedSide(rows.filter(version=baseline.name, week__gte=since))
    samples = before.samples + after.samples
    known = known_to_lab(subject.project_id, Kind.SCENARIO, {it.scenario for it in samples})
    ranked = sorted(samples, key=lambda it: (it.scenario not in known, -samples[it], it))
    for side in (before, after):
        side.keep_only(set(ranked[:MAX_FIELD_SERIES_COMPARED]))
    return before, after
