"""How likely a difference between two sides is to be luck. An iteration is one observation."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

_MIN_NOISE = 0.005
"""A coarse clock can give equal durations, which are not endlessly precise."""


class Share(NamedTuple):
    """Of the iterations in which something could have happened, those in which it did."""

    hits: int
    chances: int


def is_all_or_none(before: Share, after: Share) -> bool:
    return {before.hits / before.chances, after.hits / after.chances} == {0, 1}


def share_p_value(before: Share, after: Share) -> float:
    """Fisher's exact test, one-sided, in the direction of the difference."""
    low, high = sorted((before, after), key=lambda share: share.hits / share.chances)
    hits = low.hits + high.hits
    as_uneven = sum(
        math.comb(low.chances, fewer) * math.comb(high.chances, hits - fewer)
        for fewer in range(low.hits + 1)
    )
    return as_uneven / math.comb(low.chances + high.chances, hits)


class Centre(NamedTuple):
    """A mean without the extreme tenths, so that one pause neither makes nor hides a shift."""

    mean: float
    variance: float
    """Of the mean."""
    freedom: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Centre":
        kept = trimmed(values)
        cut = (len(values) - len(kept)) // 2
        winsorised = kept + [kept[0], kept[-1]] * cut
        middle = fmean(winsorised)
        squares = sum((value - middle) ** 2 for value in winsorised)
        return cls(fmean(kept), squares / (len(kept) * (len(kept) - 1)), len(kept) - 1)


def trimmed(values: Sequence[float]) -> list[float]:
    cut = (len(values) + 2) // 10
    return sorted(values)[cut : len(values) - cut]


def ratio_p_value(before: Sequence[float], after: Sequence[float], margin: float) -> float:
    """Yuen's test on logarithms, two-sided, that the sides differ by more than the margin."""
    # SciPy takes a while to load, and most diffs have no shift large enough to test.
    from scipy.special import stdtr

    sides = [Centre.of([math.log(value) for value in side]) for side in (before, after)]
    variances = [max(side.variance, _MIN_NOISE**2 / side.freedom) for side in sides]
    spread = sum(v**2 / side.freedom for v, side in zip(variances, sides, strict=True))
    excess = abs(sides[1].mean - sides[0].mean) - math.log1p(margin)
    return 2 * float(stdtr(sum(variances) ** 2 / spread, -excess / math.sqrt(sum(variances))))
