"""The geometry of a metric's two plots.

`x` is in percent, so that a plot fits any width while its text keeps its size. `y` is in pixels.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from analysis.reports import wording
from analysis.stats.comparison import MetricComparison
from analysis.stats.policy import Direction
from analysis.stats.samples import SCREENING_ROUND, Samples, Side
from analysis.stats.units import conversion_factor

MAX_DOTS_PER_BLOCK = 500

_TOP, _BOTTOM = 8, 168
_MAX_ROUND_LABELS = 8
_LANES = {Side.BEFORE: (0.08, 0.46), Side.AFTER: (0.54, 0.92)}
"""Where each side's samples start and end, within the column of a round."""


@dataclass(frozen=True)
class IntervalPlot:
    """The change and its interval, against the band within the threshold. Zero is at 50."""

    low: float
    estimate: float
    high: float
    band_start: float
    band_end: float


@dataclass(frozen=True)
class Mark:
    position: float
    label: str


@dataclass(frozen=True)
class BlockDots:
    side: Side
    start: float
    end: float
    median_y: float
    dots: list[tuple[float, float, str]]
    """The x, y and value of each sample, in the order measured."""


@dataclass(frozen=True)
class ThresholdLine:
    start: float
    end: float
    y: float


@dataclass(frozen=True)
class SamplePlot:
    blocks: list[BlockDots]
    ticks: list[Mark]
    rounds: list[Mark]
    dividers: list[float]
    thresholds: list[ThresholdLine]
    is_thinned: bool
    bottom: int = _BOTTOM


def plot_interval(metric: MetricComparison) -> IntervalPlot | None:
    if metric.change_pct is None:
        return None
    low, high = metric.interval_pct or (metric.change_pct, metric.change_pct)
    reach = 1.08 * max(2 * metric.threshold_pct, abs(low), abs(high), abs(metric.change_pct), 1e-9)
    points = low, metric.change_pct, high, -metric.threshold_pct, metric.threshold_pct
    return IntervalPlot(*(round(50 + 50 * point / reach, 2) for point in points))


def plot_samples(
    metric: MetricComparison,
    sides: Mapping[Side, Sequence[Samples]],
    second_phone_from: int | None = None,
) -> SamplePlot | None:
    values: dict[tuple[int, Side], list[float]] = defaultdict(list)
    for side, blocks in sides.items():
        for block in blocks:
            factor = conversion_factor(block.unit, metric.unit)
            if block.values and factor:
                values[block.round, side] += (value * factor for value in block.values)
    if not values:
        return None
    rounds = sorted({number for number, _ in values})
    second = [n for n in rounds if second_phone_from is not None and n >= second_phone_from]
    limits = _thresholds(metric, values, rounds, second)
    extremes = [pick(block) for block in values.values() for pick in (min, max)]
    ticks, y_of = y_axis([*extremes, *limits.values()], *wording.scale(metric))
    width = 100 / len(rounds)
    lefts = {number: place * width for place, number in enumerate(rounds)}
    labelled = rounds[:: math.ceil(len(rounds) / _MAX_ROUND_LABELS)]
    return SamplePlot(
        blocks=[
            _block(metric, side, block, lefts[number], width, y_of)
            for (number, side), block in values.items()
        ],
        ticks=ticks,
        rounds=[Mark(round(lefts[n] + width / 2, 2), _round_label(n, second)) for n in labelled],
        dividers=[round(lefts[number], 2) for number in rounds[1:]],
        thresholds=[
            ThresholdLine(round(lefts[first], 2), round(lefts[last] + width, 2), y_of(limit))
            for (first, last), limit in limits.items()
        ],
        is_thinned=any(len(block) > MAX_DOTS_PER_BLOCK for block in values.values()),
    )


def _thresholds(
    metric: MetricComparison,
    values: Mapping[tuple[int, Side], list[float]],
    rounds: list[int],
    second: list[int],
) -> dict[tuple[int, int], float]:
    """Returns where a regression begins, by first and last round. Each phone has its own."""
    if metric.before is None or metric.change_pct is None or metric.direction is Direction.NONE:
        return {}
    levels = {}
    if first := [number for number in rounds if number not in second]:
        levels[first[0], first[-1]] = metric.before.median
    if before := [value for number in second for value in values.get((number, Side.BEFORE), ())]:
        levels[second[0], second[-1]] = median(before)
    share = (-1 if metric.direction is Direction.HIGHER else 1) * metric.threshold_pct / 100
    return {span: level + share * abs(level) for span, level in levels.items()}


def y_axis(
    values: list[float], unit: str, divisor: float, top: int = _TOP, bottom: int = _BOTTOM
) -> tuple[list[Mark], Callable[[float], float]]:
    """Ticks at round numbers of the unit shown, and the height of any value."""
    low, high = min(values) / divisor, max(values) / divisor
    # Four digits are shown, so a narrower range would repeat a tick's label.
    margin = max((high - low) * 0.04, abs(high) * 0.004, 1e-9 if high else 1)
    low, high = low - margin, high + margin
    magnitude = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(m * magnitude for m in (1, 2, 5, 10, 20) if (high - low) / (m * magnitude) <= 5)

    def y_of(value: float) -> float:
        return round(bottom - (bottom - top) * (value / divisor - low) / (high - low), 1)

    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    ticks = (multiple * step * divisor for multiple in multiples)
    return [Mark(y_of(tick), wording.scaled(tick, unit, divisor)) for tick in ticks], y_of


def _block(
    metric: MetricComparison,
    side: Side,
    values: list[float],
    left: float,
    width: float,
    y_of: Callable[[float], float],
) -> BlockDots:
    start, end = (left + width * share for share in _LANES[side])
    shown = values[:: math.ceil(len(values) / MAX_DOTS_PER_BLOCK)]
    pitch = (end - start) / len(shown)
    dots = [
        (round(start + pitch * (place + 0.5), 2), y_of(value), wording.amount(value, metric))
        for place, value in enumerate(shown)
    ]
    return BlockDots(side, round(start, 2), round(end, 2), y_of(median(values)), dots)


def _round_label(number: int, second: list[int]) -> str:
    if number in second:
        return "2nd phone"
    return "screening" if number == SCREENING_ROUND else f"round {number}"
