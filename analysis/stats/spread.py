"""The middle and the spread of some values, safe for any finite numbers."""

import math
from collections.abc import Sequence
from itertools import pairwise

MAX_COV = 0.15
"""A metric whose coefficient of variation reaches this is too noisy to gate."""
COV_ITERATIONS = 10
"""How many iterations it takes to believe a coefficient of variation."""
SD_PER_MEDIAN_GAP = 1.048
"""Of a normal variable, per median distance between two draws."""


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


def is_noisy(values: Sequence[float]) -> bool:
    variation = cov(values)
    return len(values) > 1 and (variation is None or variation >= MAX_COV)


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
