"""Yuen's test: Welch's t-test on trimmed means, so one pause neither makes nor hides a shift."""

from typing import NamedTuple

import numpy as np

from analysis.stats.rows import Floats, Ints, counts, means, ratio


class TrimmedMeans(NamedTuple):
    """Each row's mean without its extreme tenths."""

    mean: Floats
    variance: Floats
    """Of the mean."""
    freedom: Ints

    def with_least_sd(self, sd: Floats | float) -> "TrimmedMeans":
        return self._replace(variance=np.maximum(self.variance, sd**2 / self.freedom))


def trimmed_means(rows: Floats) -> TrimmedMeans:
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
    return TrimmedMeans(mean, np.nan_to_num(ratio(squares, kept * freedom)), freedom)


def yuen_p_values(old: TrimmedMeans, new: TrimmedMeans, margin: Floats | float) -> Floats:
    """Tests, two-sided, whether each pair of means differs by more than the margin."""
    variance = old.variance + new.variance
    freedom = ratio(variance**2, old.variance**2 / old.freedom + new.variance**2 / new.freedom)
    return t_tails(ratio(np.abs(new.mean - old.mean) - margin, np.sqrt(variance)), freedom)


def t_tails(t: Floats | float, freedom: Floats | float) -> Floats:
    # SciPy takes a while to load, and most trace diffs have no shift large enough to test.
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -t))
