"""The middle and the spread of some values, safe for any finite numbers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

MAX_COV = 0.15
"""A metric whose coefficient of variation reaches this is noisy, and its margin is widened."""
COV_ITERATIONS = 10
"""How many iterations it takes to believe a coefficient of variation."""
_LEAST_REACH = 0.02
SD_PER_MEDIAN_GAP = 1.048
"""Of a normal variable, per median distance between two draws."""
_OUTLIER_DEVIATIONS = 6
"""In median absolute deviations, which is about four standard deviations."""


def median(values: Sequence[float]) -> float:
    ordered = sorted(values)
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return max(low, low / 2 + high / 2)  # Halving cannot overflow, but it can round to zero.


def cov(values: Sequence[float]) -> float | None:
    """The coefficient of variation. One value has none, nor have values that average zero."""
    if len(values) < 2:
        return None
    low, high = min(values), max(values)
    if low == high:
        return 0.0
    largest = max(-low, high)
    scaled = [value / largest for value in values]
    mean = math.fsum(scaled) / len(scaled)
    if abs(mean) < 1e-12:
        return None
    return math.dist(scaled, [mean] * len(scaled)) / math.sqrt(len(scaled) - 1) / abs(mean)


def neighbour_sd(values: Sequence[float]) -> float:
    """The noise of a series, from the gaps between neighbours, of which a step touches one."""
    return SD_PER_MEDIAN_GAP * median([abs(b - a) for a, b in pairwise(values)] or [0])


def robust_sd(blocks: Sequence[Sequence[float]]) -> float:
    """The standard deviation within blocks, with each block's outliers left out."""
    kept = [_without_outliers(block) for block in blocks if len(block) > 1]
    squares = sum(math.dist(block, [fmean(block)] * len(block)) ** 2 for block in kept)
    return math.sqrt(squares / sum(len(block) - 1 for block in kept)) if kept else 0.0


def robust_cov(values: Sequence[float]) -> float | None:
    """The coefficient of variation, with the outliers left out."""
    return cov(_without_outliers(values))


def clipped(values: Sequence[float], sd: float) -> list[float]:
    """Returns the values, each moved to within three deviations of their median."""
    middle, reach = median(values), max(3 * sd, _LEAST_REACH)
    return [min(max(value, middle - reach), middle + reach) for value in values]


def swings_about_zero(values: Sequence[float]) -> bool:
    """Whether a quarter or more of the values are not positive, so that ratios mean little."""
    return 4 * sum(value <= 0 for value in values) >= len(values)


def _without_outliers(values: Sequence[float]) -> Sequence[float]:
    """Drops values far from the others, up to a fifth of them. More than that is the noise."""
    if len(values) < 4:
        return values
    middle = median(values)
    nearest_first = sorted(values, key=lambda value: abs(value - middle))
    limit = _OUTLIER_DEVIATIONS * abs(nearest_first[len(values) // 2] - middle)
    # Of a count that is mostly zero, the other values are all the noise there is.
    if limit == 0 and middle == 0:
        return values
    sure = len(values) - max(len(values) // 5, 1)
    return nearest_first[:sure] + [it for it in nearest_first[sure:] if abs(it - middle) <= limit]


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
