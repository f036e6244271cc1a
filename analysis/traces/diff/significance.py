"""How likely a difference between two sides is to be luck. An iteration is one observation."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from analysis.stats.yuen import t_tails, trimmed_means, yuen_p_values

MIN_ITERATIONS = 3
"""On each side, for a test of durations."""
INSTALL_OFFSET = 0.03
"""The iterations of one install share an offset, which no number of them averages away."""
MIN_NOISE = 0.005
"""A coarse clock can give equal durations, which are not endlessly precise."""
_LIKE_USUAL = 1.25
"""The most that a standard deviation can be, as a multiple of the usual one, and be like it."""


class Proportion(NamedTuple):
    """Of the iterations in which something could have happened, those in which it did."""

    hits: int
    chances: int


def is_all_or_none(before: Proportion, after: Proportion) -> bool:
    return {before.hits / before.chances, after.hits / after.chances} == {0, 1}


def fisher_p_value(before: Proportion, after: Proportion) -> float:
    """Fisher's exact test, one-sided, in the direction of the difference."""
    low, high = sorted((before, after), key=lambda share: share.hits / share.chances)
    hits = low.hits + high.hits
    as_uneven = sum(
        math.comb(low.chances, fewer) * math.comb(high.chances, hits - fewer)
        for fewer in range(low.hits + 1)
    )
    return as_uneven / math.comb(low.chances + high.chances, hits)


def most_uneven(before: Proportion, after: Proportion) -> float:
    """The chance that all the hits fall on one side. It is 1 if neither has room for them."""
    hits = before.hits + after.hits
    ways = [math.comb(side.chances, hits) for side in (before, after) if side.chances >= hits]
    return min(ways) / math.comb(before.chances + after.chances, hits) if ways else 1.0


def trimmed_mean(values: Sequence[float]) -> float:
    cut = (len(values) + 2) // 10
    return sum(sorted(values)[cut : len(values) - cut]) / (len(values) - 2 * cut)


class Noise(NamedTuple):
    """How much durations vary between the iterations of one side."""

    variance: float
    """Of their logarithms."""
    freedom: int

    @classmethod
    def of(cls, *sides: Sequence[float]) -> "Noise":
        logarithms = [[math.log(value) for value in side] for side in sides]
        squares = sum(map(_squares, logarithms))
        freedom = sum(len(side) - 1 for side in sides)
        return cls(max(squares / freedom, MIN_NOISE**2), freedom)


def ratio_p_value(before: Sequence[float], after: Sequence[float], margin: float) -> float:
    """Yuen's test on logarithms, two-sided, that the sides differ by more than the margin."""
    old, new = (trimmed_means(np.log([side])).with_least_sd(MIN_NOISE) for side in (before, after))
    return float(yuen_p_values(old, new, math.log1p(margin))[0])


def moderated_p_value(
    before: Sequence[float], after: Sequence[float], margin: float, usual: Noise
) -> float:
    """Runs a moderated t-test, for a few values that are about as noisy as many others are.

    The others add degrees of freedom, but never make the values seem steadier than they are.
    """
    own = Noise.of(before, after)
    if own.variance > _LIKE_USUAL**2 * usual.variance:
        return 1.0
    variance = max(own.variance, usual.variance) * (1 / len(before) + 1 / len(after))
    excess = abs(fmean(map(math.log, after)) - fmean(map(math.log, before))) - math.log1p(margin)
    return float(t_tails(excess / math.sqrt(variance), own.freedom + usual.freedom))


def _squares(values: Sequence[float]) -> float:
    middle = fmean(values)
    return sum((value - middle) ** 2 for value in values)
