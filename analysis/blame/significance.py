"""Tests whether values rose, for every path at once, by Kolmogorov-Smirnov and by Yuen.

The first's p-values are those of `scipy.stats.ks_2samp`, which loads slowly and tests one pair
at a time. A p-value depends only on the two sizes and the statistic, so few are ever computed.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from analysis.stats.rows import Floats, Ints, counts
from analysis.stats.yuen import trimmed_means, yuen_p_values
from analysis.traces.diff.significance import INSTALL_OFFSET, MIN_ITERATIONS, MIN_NOISE

_MIN_DRIFTING_PATHS = 3
_MAX_EXACT_SIZE = 10_000
"""Beyond it, and where the orderings outnumber the largest float, SciPy approximates too."""


class PValues(NamedTuple):
    """The chances that measured would look so much higher, or lower. NaN if a side is empty."""

    higher: Floats
    lower: Floats


def ks_test(expected: Floats, measured: Floats) -> PValues:
    sizes = counts(expected), counts(measured)
    gaps = _widest_gaps(expected, measured, *sizes)
    p_values = np.full(gaps.shape, np.nan)
    pairs = sizes[0] * (measured.shape[1] + 1) + sizes[1]
    for pair in np.unique(pairs).tolist():
        few, many = sorted(divmod(pair, measured.shape[1] + 1))
        if few:
            alike = pairs == pair
            distinct, places = np.unique(gaps[:, alike], return_inverse=True)
            p_values[:, alike] = np.where(distinct > 0, _tail(few, many, distinct), 1.0)[places]
    return PValues(*p_values)


def _widest_gaps(expected: Floats, measured: Floats, m: Ints, n: Ints) -> Ints:
    """How far each side's distribution function rises above the other's, in units of 1/(m·n)."""
    pooled = np.concatenate([expected, measured], axis=1)
    order = np.argsort(pooled, axis=1)
    ordered = np.take_along_axis(pooled, order, axis=1)
    gaps = np.where(order < expected.shape[1], n[:, None], -m[:, None]).cumsum(axis=1)
    # Equal values are one step. NaN sorts last.
    gaps[:, :-1][ordered[:, :-1] == ordered[:, 1:]] = 0
    gaps[np.isnan(ordered)] = 0
    return np.stack([gaps.max(axis=1, initial=0), -gaps.min(axis=1, initial=0)])


def _tail(few: int, many: int, gaps: Ints) -> Floats:
    """The share of all orderings of the two samples in which a gap is at least so wide."""
    if many > _MAX_EXACT_SIZE:
        return _hodges_tail(few, many, gaps)
    if few == many:
        steps = np.arange(few)
        return np.cumprod((few - steps) / (few + steps + 1), dtype=np.float64)[gaps // few - 1]
    if math.comb(few + many, few) > sys.float_info.max:
        return _hodges_tail(few, many, gaps)
    return _lattice_tail(few, many, gaps)


def _lattice_tail(few: int, many: int, gaps: Ints) -> Floats:
    """Counts, row by row, the orderings that reach the gap. Each is a walk across a grid."""
    behind = np.arange(many + 1) * few
    walks = np.ones(many + 1)
    reached = np.zeros((len(gaps), many + 1))
    for row in range(1, few + 1):
        reached = np.where(row * many - behind >= gaps[:, None], walks, reached).cumsum(axis=1)
        walks = walks.cumsum()
    share: Floats = reached[:, -1] / walks[-1]
    return share


def _hodges_tail(few: int, many: int, gaps: Ints) -> Floats:
    """Hodges's approximation, with its correction for continuity."""
    scale = math.sqrt(few * many * (few + many))
    z = gaps / scale
    return np.exp(-2 * z**2 - 2 * z * (many + 2 * few) / (3 * scale))


class Rise(NamedTuple):
    shift: Floats
    error: Floats
    """The standard error of the shift."""
    p_value: Floats
    """That the shift is no more than two installs differ by. 1 with too few iterations."""


def rise(before: Floats, after: Floats) -> Rise:
    """Tests each row's rise, by Yuen (for few iterations) and Kolmogorov-Smirnov (wild ones)."""
    sides = trimmed_means(before), trimmed_means(after)
    old, new = (side.with_least_sd(MIN_NOISE * side.mean) for side in sides)
    shift, margin = new.mean - old.mean, INSTALL_OFFSET * np.abs(old.mean)
    risen = (shift > margin) & (np.minimum(counts(before), counts(after)) >= MIN_ITERATIONS)
    by_rank = ks_test(before[risen] + margin[risen, None], after[risen]).higher
    p_value = np.ones_like(shift)
    p_value[risen] = np.fmin(yuen_p_values(old, new, margin)[risen], 2 * by_rank)
    return Rise(shift, np.sqrt(old.variance + new.variance), p_value)


def common_slowdown(old_ms: Floats, new_ms: Floats) -> float:
    """Returns the median rise, as a share, so far as four paths in five bear half of it out."""
    timed = (old_ms > 0) & (new_ms > 0)
    rises = np.sort(new_ms[timed] / old_ms[timed] - 1)
    if len(rises) < _MIN_DRIFTING_PATHS:
        return 0.0
    return max(0.0, float(min(np.median(rises), 2 * rises[(len(rises) - 1) // 5])))
