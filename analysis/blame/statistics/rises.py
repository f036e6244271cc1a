"""How far each path's values rose from one side to the other, and whether that could be chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from analysis.blame.statistics.ks import ks_test
from analysis.blame.statistics.rows import Floats, Ints, counts, means, ratio
from analysis.traces.diff.chance import INSTALL_OFFSET, MIN_ITERATIONS, MIN_NOISE


class Centres(NamedTuple):
    """Means without the extreme tenths, so that one pause neither makes nor hides a rise."""

    mean: Floats
    variance: Floats
    """Of the mean."""
    freedom: Ints


class Rise(NamedTuple):
    shift: Floats
    error: Floats
    """The standard error of the shift."""
    p_value: Floats
    """That the shift is no more than two installs differ by. 1 with too few iterations."""


def centres(rows: Floats) -> Centres:
    ordered = np.sort(rows, axis=1)
    size = counts(rows)[:, None]
    cut = (size + 2) // 10
    places = np.arange(rows.shape[1])
    mean = means(np.where((places >= cut) & (places < size - cut), ordered, np.nan))
    winsorised = np.take_along_axis(ordered, np.clip(places, cut, size - cut - 1), axis=1)
    winsorised[places >= size] = np.nan
    squares = np.nansum((winsorised - means(winsorised)[:, None]) ** 2, axis=1)
    kept = (size - 2 * cut)[:, 0]
    freedom = np.maximum(kept - 1, 1)
    variance = np.nan_to_num(ratio(squares, kept * freedom))
    return Centres(mean, np.maximum(variance, (MIN_NOISE * mean) ** 2 / freedom), freedom)


def rise(before: Floats, after: Floats) -> Rise:
    """Yuen's test is the keener with few iterations, and Kolmogorov-Smirnov with wild ones."""
    old, new = centres(before), centres(after)
    margin = INSTALL_OFFSET * np.abs(old.mean)
    shift, variance = new.mean - old.mean, old.variance + new.variance
    freedom = ratio(variance**2, old.variance**2 / old.freedom + new.variance**2 / new.freedom)
    by_mean = stdtr(freedom, ratio(margin - shift, np.sqrt(variance)))
    risen = (shift > margin) & (np.minimum(counts(before), counts(after)) >= MIN_ITERATIONS)
    by_rank = ks_test(before[risen] + margin[risen, None], after[risen]).higher
    p_value = np.ones_like(shift)
    p_value[risen] = 2 * np.fmin(by_mean[risen], by_rank)
    return Rise(shift, np.sqrt(variance), p_value)
