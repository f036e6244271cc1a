"""Judges two sides of field samples, like with like, at p50, p90 and p99."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from analysis.field.quantiles import (
    QuantileChange,
    StratumCounts,
    WeightedSides,
    common_weight,
    counts_of,
)
from analysis.field.sketch import LatencySketch
from analysis.stats.comparison import Verdict
from analysis.stats.directions import direction_of
from analysis.stats.policy import DEFAULT_THRESHOLD_PCT, Direction
from analysis.values import Value

Statistic = Literal["p50", "p90", "p99"]
STATISTICS: dict[Statistic, float] = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
SPEED_CLASSES = ("high-end", "mid-range", "low-end")
"""The fastest, middle and slowest third of the samples, by their model's speed in the scenario."""

LEAST_OVERLAP_PCT = 50
"""The share of each side's samples that must come from phones that the other side has too."""

_ALPHA = 0.04
"""The chance that any interval of a comparison ever misses. Half of that is a false alarm."""
_SHARE_OF_ALPHA_FOR_PHONES = 0.25
_LEAST_SAMPLES_OF_A_GROUP = 50

_Pair = tuple[StratumCounts, StratumCounts]


class Stratum(NamedTuple):
    """Samples that are alike but for their side."""

    device_model: str
    os_version: str
    version: str = ""
    """Set where a flag is compared, so that a release's own change is not put down to the flag."""


class FieldSeries(NamedTuple):
    scenario: str
    metric: str
    unit: str


FieldSide = Mapping[FieldSeries, Mapping[Stratum, LatencySketch]]


class FieldChange(Value):
    verdict: Verdict
    before: float | None = None
    after: float | None = None
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None
    """It holds however often the same rollout is looked at."""


class PhoneGroupChange(FieldChange):
    """The median's change on some of the phones."""

    kind: Literal["class", "model", "os"]
    name: str
    share_pct: float
    """Their share of the common mix."""


class FieldMetric(FieldChange):
    scenario: str
    metric: str
    unit: str
    statistic: Statistic
    samples: tuple[int, int]
    overlap_pct: float
    """The smaller side's share of samples from a model and OS that the other side has too."""
    reason: str | None = None
    """Why it is inconclusive."""
    phones: tuple[PhoneGroupChange, ...] = ()
    """On p50: each class of phone, and the models and OS versions that are clearly worse."""
    all_phones_verdict: Verdict | None = None
    """Where only some of `phones` make it regressed, the verdict on the figures of this row."""

    @property
    def own_verdict(self) -> Verdict:
        return self.all_phones_verdict or self.verdict


class FieldComparison(Value):
    verdict: Verdict
    threshold_pct: float
    metrics: tuple[FieldMetric, ...]


def compare_field(
    before: FieldSide,
    after: FieldSide,
    threshold_pct: float = DEFAULT_THRESHOLD_PCT,
    scenario_thresholds_pct: Mapping[str, float] | None = None,
) -> FieldComparison:
    """Compares every series of the two sides. False alarms are bounded for all of them together."""
    thresholds = scenario_thresholds_pct or {}
    every = sorted({*before, *after})
    alpha = _ALPHA / max(len(before.keys() & after.keys()), 1)
    metrics: list[FieldMetric] = []
    verdicts = set()
    for series in every:
        judge = _Judge(series, thresholds.get(series.scenario, threshold_pct), alpha)
        rows = judge.metrics(before.get(series, {}), after.get(series, {}))
        metrics += rows
        # A scenario that is new has nothing to be slower than.
        if series in before:
            verdicts |= {row.verdict for row in rows if judge.counts(row)}
    order = Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.IMPROVED, Verdict.UNCHANGED
    verdict = next((it for it in order if it in verdicts), Verdict.INCONCLUSIVE)
    return FieldComparison(verdict=verdict, threshold_pct=threshold_pct, metrics=tuple(metrics))


class _Judge:
    def __init__(self, series: FieldSeries, threshold_pct: float, alpha: float) -> None:
        self._series = series
        self._threshold_pct = threshold_pct
        self._alpha = alpha
        self._direction = direction_of(series.metric, series.unit)

    def counts(self, row: FieldMetric) -> bool:
        """Whether a row bears on the whole: a tail that is only wide, and looks fine, does not."""
        if row.statistic == "p50" or row.verdict is not Verdict.INCONCLUSIVE:
            return True
        return bool(row.interval_pct) and self._harm(row.change_pct or 0) >= self._threshold_pct

    def metrics(
        self, before: Mapping[Stratum, LatencySketch], after: Mapping[Stratum, LatencySketch]
    ) -> list[FieldMetric]:
        counts = [{key: it.count for key, it in side.items()} for side in (before, after)]
        samples = sum(counts[0].values()), sum(counts[1].values())
        shared = sorted(key for key, count in counts[0].items() if count and counts[1].get(key))
        overlap_pct = min(_share_pct(side, set(shared)) for side in (before, after))
        changes = dict.fromkeys(STATISTICS, FieldChange(verdict=Verdict.INCONCLUSIVE))
        phones: tuple[PhoneGroupChange, ...] = ()
        if shared:
            sides = (counts_of([side[key] for key in shared]) for side in (before, after))
            pairs = dict(zip(shared, zip(*sides, strict=True), strict=True))
            weighted = WeightedSides(list(pairs.values()))
            alpha = self._alpha * (1 - _SHARE_OF_ALPHA_FOR_PHONES) / len(STATISTICS)
            for name, share in STATISTICS.items():
                changes[name] = self._judged(weighted.change(share, alpha))
            phones = tuple(self._by_phone(pairs))
        return [
            self._row(name, change, samples, overlap_pct, phones if name == "p50" else ())
            for name, change in changes.items()
        ]

    def _row(
        self,
        statistic: Statistic,
        change: FieldChange,
        samples: tuple[int, int],
        overlap_pct: float,
        phones: tuple[PhoneGroupChange, ...],
    ) -> FieldMetric:
        verdict, reason, of_all = change.verdict, None, None
        if Verdict.REGRESSED in (verdict, *(group.verdict for group in phones)):
            if verdict is not Verdict.REGRESSED:
                of_all = verdict if overlap_pct >= LEAST_OVERLAP_PCT else Verdict.INCONCLUSIVE
            verdict = Verdict.REGRESSED
        elif not all(samples):
            reason = f"{'after' if samples[0] else 'before'} has no samples of it"
        elif overlap_pct < LEAST_OVERLAP_PCT:
            verdict = Verdict.INCONCLUSIVE
            reason = (
                f"the sides overlap too little to tell: {overlap_pct:.0f}% of one side's samples "
                "come from a model and OS that the other has"
            )
        elif verdict is Verdict.INCONCLUSIVE:
            reason = "too few samples or installs so far"
        return FieldMetric(
            **change.model_dump() | {"verdict": verdict},
            **self._series._asdict(),
            statistic=statistic,
            samples=samples,
            overlap_pct=overlap_pct,
            reason=reason,
            phones=phones,
            all_phones_verdict=of_all,
        )

    def _by_phone(self, pairs: Mapping[Stratum, _Pair]) -> Iterator[PhoneGroupChange]:
        groups = {
            key: members
            for key, members in _phone_groups(pairs).items()
            if len(members) < len(pairs)
            and all(
                sum(pair[side].samples for pair in members) >= _LEAST_SAMPLES_OF_A_GROUP
                for side in (0, 1)
            )
        }
        whole = sum(common_weight(*pair) for pair in pairs.values())
        for (kind, name), members in groups.items():
            share = sum(common_weight(*pair) for pair in members) / whole
            # Each of the three kinds splits its part among its groups by their size.
            alpha = self._alpha * _SHARE_OF_ALPHA_FOR_PHONES * share / 3
            change = self._judged(WeightedSides(members).change(STATISTICS["p50"], alpha))
            if kind == "class" or change.verdict is Verdict.REGRESSED:
                yield PhoneGroupChange.model_validate(
                    change.model_dump() | {"kind": kind, "name": name, "share_pct": 100 * share}
                )

    def _judged(self, change: QuantileChange) -> FieldChange:
        change_pct = 100 * math.expm1(change.log_ratio)
        verdict, interval_pct = Verdict.INCONCLUSIVE, None
        if change.log_interval:
            low, high = (100 * math.expm1(end) for end in change.log_interval)
            interval_pct = low, high
            least, most = sorted(map(self._harm, interval_pct))
            if self._harm(change_pct) >= self._threshold_pct and least > 0:
                verdict = Verdict.REGRESSED
            elif self._harm(change_pct) <= -self._threshold_pct and most < 0:
                verdict = Verdict.IMPROVED
            elif most < self._threshold_pct:
                verdict = Verdict.UNCHANGED
        if not change.before:
            return FieldChange(verdict=verdict, before=0, after=change.after)
        return FieldChange(
            verdict=verdict,
            before=change.before,
            after=change.after,
            change_pct=change_pct,
            interval_pct=interval_pct,
        )

    def _harm(self, change_pct: float) -> float:
        sign = {Direction.LOWER: 1, Direction.HIGHER: -1, Direction.NONE: 0}[self._direction]
        return sign * change_pct


def _share_pct(side: Mapping[Stratum, LatencySketch], shared: set[Stratum]) -> float:
    """Returns the share of a side's samples in these strata, which no one install can sway."""
    if len(shared) in (0, len(side)):
        return 100.0 * bool(shared)
    sizes = dict(zip(side, (it.size for it in counts_of(list(side.values()))), strict=True))
    return 100 * sum(size for key, size in sizes.items() if key in shared) / sum(sizes.values())


def _phone_groups(pairs: Mapping[Stratum, _Pair]) -> dict[tuple[str, str], list[_Pair]]:
    models: dict[str, list[_Pair]] = defaultdict(list)
    systems: dict[str, list[_Pair]] = defaultdict(list)
    for stratum, pair in pairs.items():
        models[stratum.device_model].append(pair)
        systems[stratum.os_version].append(pair)
    kinds = {"class": _speed_classes(list(models.values())), "model": models, "os": systems}
    return {
        (kind, name): members
        for kind, groups in kinds.items()
        for name, members in groups.items()
        if name
    }


def _speed_classes(models: Sequence[list[_Pair]]) -> dict[str, list[_Pair]]:
    def level(members: list[_Pair]) -> float:
        # Both sides count. By before alone, a model that was lucky there would seem to slow down.
        sides = [side for pair in members for side in pair]
        return sum(float(it.buckets @ it.counts) for it in sides) / sum(it.size for it in sides)

    ordered = sorted(models, key=level)
    weights = np.array([sum(common_weight(*pair) for pair in members) for members in ordered])
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    classes: dict[str, list[_Pair]] = defaultdict(list)
    for members, middle in zip(ordered, middles, strict=True):
        classes[SPEED_CLASSES[int(middle * len(SPEED_CLASSES))]] += members
    return classes
