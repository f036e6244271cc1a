"""Sorts the blocks of a job by metric, puts them in one unit, and pairs the sides by round."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from analysis.stats.samples import SCREENING_ROUND, Baseline, Measurements, Samples
from analysis.stats.spread import median
from analysis.stats.units import conversion_factor

Block = Sequence[float]
Round = tuple[Block, Block]


@dataclass(frozen=True, slots=True)
class PairedMetric:
    """The samples that one metric's verdict rests on."""

    scenario: str
    metric: str
    unit: str
    explains: bool
    screened: bool
    """True when before is stored blocks, and after is the screening block."""
    before: Block
    after: Block
    rounds: Sequence[Round]
    foreign_unit: str | None
    """A unit among the samples that cannot be converted to `unit`."""
    lost_share: float
    """The share of after's iterations that gave no value, less before's."""
    scenario_on_before: bool
    """Whether before has any metric of its scenario."""
    baseline: Baseline | None
    is_corroborated: bool = False
    """Whether these are pooled runs, the newest of which passes by itself."""


def pair(measurements: Measurements) -> Iterator[PairedMetric]:
    before, after = _by_metric(measurements.before), _by_metric(measurements.after)
    screened: set[str] = set()
    if measurements.stored:
        blocks = measurements.before + measurements.after
        in_rounds = {block.scenario for block in blocks if block.round != SCREENING_ROUND}
        screened = {block.scenario for block in measurements.after} - in_rounds
        before |= _by_metric(block for block in measurements.stored if block.scenario in screened)
        # A scenario went on to rounds because its screening block looked bad, so it is biased.
        after = _by_metric(
            block
            for block in measurements.after
            if block.round != SCREENING_ROUND or block.scenario in screened
        )
    on_before = {scenario for scenario, _ in before}
    baselines = {(it.scenario, it.metric): it for it in measurements.baselines}
    for key in before | after:
        sides = before.pop(key, []), after.pop(key, [])
        is_screened, is_on_before = key[0] in screened, key[0] in on_before
        yield _pair_metric(*sides, baselines.get(key), screened=is_screened, on_before=is_on_before)


def _by_metric(blocks: Iterable[Samples]) -> dict[tuple[str, str], list[Samples]]:
    grouped = defaultdict(list)
    for block in blocks:
        if block.values:
            grouped[block.scenario, block.metric].append(block)
    return grouped


def _pair_metric(
    before: list[Samples],
    after: list[Samples],
    baseline: Baseline | None,
    *,
    screened: bool,
    on_before: bool,
) -> PairedMetric:
    blocks = before + after
    unit = next((block.unit for block in blocks if block.unit), "")
    foreign_unit = next((b.unit for b in blocks if _values_in(unit, b) is None), None)
    before_rounds, after_rounds = _by_round(before, unit), _by_round(after, unit)
    all_before, all_after = _pooled(before_rounds), _pooled(after_rounds)
    if screened and all_before and baseline and baseline.level is not None:
        all_before = _moved_to(baseline.level, all_before)
    rounds: list[Round] = []
    if before and after and foreign_unit is None:
        rounds = [(all_before, all_after)] if screened else _paired(before_rounds, after_rounds)
    return PairedMetric(
        scenario=blocks[0].scenario,
        metric=blocks[0].metric,
        unit=unit,
        # Before decides, or a commit could have its own metric only explain.
        explains=any(block.explains for block in before or after),
        screened=screened,
        before=all_before,
        after=all_after,
        rounds=rounds,
        foreign_unit=foreign_unit,
        lost_share=_lost_share(after) - _lost_share(before),
        scenario_on_before=on_before,
        baseline=baseline,
    )


def _moved_to(level: float, values: list[float]) -> list[float]:
    """Centres stored values on the level, which rests on many more jobs than they do."""
    middle = median(values)
    if min(values) > 0 and level > 0:
        return [value * (level / middle) for value in values]
    return [value - middle + level for value in values]


def _paired(before: dict[int, list[float]], after: dict[int, list[float]]) -> list[Round]:
    """Pairs rounds by number, and then in order. A side's surplus joins its last round."""
    shared = sorted(before.keys() & after.keys())
    sides = [
        [side[number] for number in (*shared, *sorted(side.keys() - set(shared)))]
        for side in (before, after)
    ]
    last = min(map(len, sides)) - 1
    old, new = ([*side[:last], list(chain.from_iterable(side[last:]))] for side in sides)
    return list(zip(old, new, strict=True))


def _lost_share(blocks: list[Samples]) -> float:
    lost = sum(block.lost for block in blocks)
    return lost and lost / (lost + sum(len(block.values) for block in blocks))


def _values_in(unit: str, block: Samples) -> Block | None:
    """The block's values in `unit`, if they can be converted to it."""
    factor = 1.0 if block.unit == unit else conversion_factor(block.unit, unit)
    if factor is None:
        return None
    if factor == 1:
        return block.values
    converted = [value * factor for value in block.values]
    return converted if all(map(math.isfinite, converted)) else None


def _by_round(blocks: list[Samples], unit: str) -> dict[int, list[float]]:
    rounds: dict[int, list[float]] = {}
    for block in sorted(blocks, key=lambda block: block.round):
        rounds.setdefault(block.round, []).extend(_values_in(unit, block) or block.values)
    return rounds


def _pooled(rounds: dict[int, list[float]]) -> list[float]:
    return [value for values in rounds.values() for value in values]
