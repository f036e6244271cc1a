"""Sorts the blocks of a job by metric, puts them in one unit, and pairs the sides by round."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from analysis.stats.samples import SCREENING_ROUND, Measurements, Samples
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
    for key in before | after:
        yield _pair_metric(before.pop(key, []), after.pop(key, []), screened=key[0] in screened)


def _by_metric(blocks: Iterable[Samples]) -> dict[tuple[str, str], list[Samples]]:
    grouped = defaultdict(list)
    for block in blocks:
        if block.values:
            grouped[block.scenario, block.metric].append(block)
    return grouped


def _pair_metric(before: list[Samples], after: list[Samples], *, screened: bool) -> PairedMetric:
    blocks = before + after
    unit = next((block.unit for block in blocks if block.unit), "")
    foreign_unit = next((b.unit for b in blocks if _values_in(unit, b) is None), None)
    before_rounds, after_rounds = _by_round(before, unit), _by_round(after, unit)
    all_before, all_after = _pooled(before_rounds), _pooled(after_rounds)
    shared = before_rounds.keys() & after_rounds.keys()
    rounds: list[Round]
    if not before or not after or foreign_unit is not None:
        rounds = []
    elif not screened and len(before_rounds) == len(after_rounds) and len(shared) < 2:
        rounds = list(zip(before_rounds.values(), after_rounds.values(), strict=True))
    elif not screened and len(shared) >= 2:
        rounds = [(before_rounds[number], after_rounds[number]) for number in sorted(shared)]
    else:
        rounds = [(all_before, all_after)]
    return PairedMetric(
        scenario=blocks[0].scenario,
        metric=blocks[0].metric,
        unit=unit,
        explains=any(block.explains for block in blocks),
        screened=screened,
        before=all_before,
        after=all_after,
        rounds=rounds,
        foreign_unit=foreign_unit,
    )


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
