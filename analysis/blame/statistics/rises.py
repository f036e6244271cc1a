"""How far each path's values rose from one side to the other, and whether that could be chance."""

from typing import NamedTuple

import numpy as np

from analysis.blame.statistics.ks import ks_test
from analysis.stats.rows import Floats, counts
from analysis.stats.yuen import trimmed_means, yuen_p_values
from analysis.traces.diff.chance import INSTALL_OFFSET, MIN_ITERATIONS, MIN_NOISE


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
