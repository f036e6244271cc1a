"""Fits a series with level stretches joined by ramps. A ramp one commit long is a step."""

import math
from dataclasses import dataclass

import numpy as np

from analysis.stats.rows import Floats, Ints

MIN_POINTS = 5
MIN_SLOPE_COMMITS = 4
_SLOPE_VARIANCES = 10
"""What a slope must explain beyond the best step, in variances of the noise."""
_SPIKE_SDS = 3.0
_ALIKE = 0.6
"""An earlier spike of this share of a jump's height could be the same noise."""
_SCAN_WIDTHS = (4, 12, 48)
_MOVES = (-200, -60, -20, -8, -3, -1, 0, 1, 3, 8, 20, 60, 200)
_START_MOVES, _END_MOVES = np.repeat(_MOVES, len(_MOVES)), np.tile(_MOVES, len(_MOVES))


@dataclass(frozen=True, slots=True)
class Ramp:
    start: int
    """The last position at the old level."""
    end: int
    """The first position at the new level."""
    before: float = 0.0
    after: float = 0.0

    @property
    def is_step(self) -> bool:
        return self.end - self.start == 1

    @property
    def rise_per_commit(self) -> float:
        return (self.after - self.before) / (self.end - self.start)


@dataclass(frozen=True, slots=True)
class Jump:
    level_at: int
    """A position whose value is the level that it jumped from."""
    earlier_spikes: int
    """How many earlier values jumped about as far, and came back."""


def last_jump(series: Floats, min_sd: float) -> Jump | None:
    """Finds a rise of the last value above those before it, by far more than their noise."""
    earlier = series[:-1]
    level_at = len(earlier) - 3 + int(np.argsort(earlier[-3:])[1])
    # A short series hides its noise more.
    limit = (4 + 24 / len(earlier)) * max(_sd(earlier), min_sd)
    if series[-1] - max(earlier[level_at], earlier[-1]) <= limit:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(earlier, 2, "reflect"), 5)
    spikes = earlier - np.median(windows, axis=1) >= _ALIKE * (series[-1] - earlier[level_at])
    return Jump(level_at, int(spikes.sum()))


def fit_ramps(series: Floats, min_sd: float) -> list[Ramp]:
    """The ramps that explain more than noise could. The noise is taken to be at least `min_sd`."""
    count = len(series)
    if count < MIN_POINTS:
        return []
    series = _without_spikes(series, _SPIKE_SDS * max(_rough_sd(series), min_sd))
    variance = max(_sd(series), min_sd) ** 2
    # A change must lower the squared error by this much. A short series hides its noise more.
    price = (2 * math.log(count) + 6) * (1 + 25 / count) * variance
    fit = _Fit(series, price, price + _SLOPE_VARIANCES * variance)
    return fit.refined(fit.merged(_first_steps(series, price)))


def _rough_sd(series: Floats) -> float:
    """Estimates the noise from the gaps between neighbours, which few steps and spikes touch."""
    gaps = np.sort(np.abs(np.diff(series)))
    # The 80th percentile, and not the median, which is zero when values are coarsely rounded.
    return float(gaps[int(0.8 * (len(gaps) - 1))]) / (1.28 * math.sqrt(2))


def _sd(series: Floats) -> float:
    gaps = np.diff(series)
    ordinary = gaps[np.abs(gaps) <= 5 * _rough_sd(series)]
    return float(ordinary.std()) / math.sqrt(2)


def _without_spikes(series: Floats, limit: float) -> Floats:
    """Replaces one or two stray values by the running median, which keeps steps and slopes."""
    smooth = series.copy()
    smooth[2:-2] = np.sort(np.lib.stride_tricks.sliding_window_view(series, 5))[:, 2]
    for end, inward in ((0, 1), (-1, -1)):
        second, third = end + inward, end + 2 * inward
        smooth[second] = sorted((series[end], series[second], smooth[third]))[1]
        # Tukey's end rule: the last value may continue a slope, but not jump on its own.
        continued = 3 * smooth[second] - 2 * smooth[third]
        smooth[end] = sorted((series[end], smooth[second], continued))[1]
    return np.where(np.abs(series - smooth) > limit, smooth, series)


def _first_steps(series: Floats, price: float) -> list[Ramp]:
    """Splits wherever two neighbouring stretches differ. Short ones show a change soon undone."""
    sums = np.concatenate(([0], np.cumsum(series - series.mean())))
    widths = np.array([*_SCAN_WIDTHS, len(series)])[:, None]
    cuts, stretches = [], [(0, len(series))]
    while stretches:
        low, high = stretches.pop()
        if high - low < 2:
            continue
        at = np.arange(low + 1, high)
        left, right = np.minimum(widths, at - low), np.minimum(widths, high - at)
        rise = (sums[at + right] - sums[at]) / right - (sums[at] - sums[at - left]) / left
        gains = (rise**2 * (left * right / (left + right))).max(axis=0)
        if gains.max() > price:
            cuts.append(cut := low + 1 + int(gains.argmax()))
            stretches += [(low, cut), (cut, high)]
    return [Ramp(cut - 1, cut) for cut in sorted(cuts)]


class _Fit:
    """Improves ramps one or two at a time, within the stretch that their neighbours leave.

    A ramp's worth is the squared error that it removes, less its price.
    """

    def __init__(self, series: Floats, step_price: float, slope_price: float) -> None:
        self.step_price, self.slope_price = step_price, slope_price
        self.count, self.mean = len(series), float(series.mean())
        # With sums of sums, the least-squares fit of any ramp takes constant time.
        self.sums = np.concatenate(([0], np.cumsum(series - self.mean)))
        self.sums_of_sums = self.sums.cumsum()

    def merged(self, ramps: list[Ramp]) -> list[Ramp]:
        """Turns a staircase into a slope, and drops a bump that noise could have made."""
        ramps, index = list(ramps), 0
        while index + 1 < len(ramps):
            first, second = ramps[index : index + 2]
            stretch = self._stretch(ramps, index, index + 2)
            worth, best = self._best_ramp(stretch, Ramp(first.start, second.end))
            if max(worth, 0) < self._worth_of_pair(stretch, first, second):
                index += 1
            else:
                ramps[index : index + 2] = [best] if worth > 0 else []
                index = max(index - 1, 0)
        return ramps

    def refined(self, ramps: list[Ramp]) -> list[Ramp]:
        """Gives each ramp its best place, shape and levels, or drops it."""
        ramps, index = list(ramps), 0
        while index < len(ramps):
            worth, best = self._best_ramp(self._stretch(ramps, index, index + 1), ramps[index])
            ramps[index : index + 1] = [best] if worth > 0 else []
            index = index + 1 if worth > 0 else max(index - 1, 0)
        return ramps

    def _stretch(self, ramps: list[Ramp], first: int, beyond: int) -> range:
        low = ramps[first - 1].end if first else 0
        return range(low, ramps[beyond].start + 1 if beyond < len(ramps) else self.count)

    def _best_ramp(self, stretch: range, near: Ramp) -> tuple[float, Ramp]:
        """Tries every step, and slopes ever nearer to the best one for as long as a slope leads."""
        steps = np.arange(stretch.start, stretch.stop - 1)
        starts, ends = self._slopes_near(stretch, near)
        worth, best = self._best_of(
            stretch, np.concatenate((steps, starts)), np.concatenate((steps + 1, ends))
        )
        while not best.is_step:
            moved_worth, moved = self._best_of(stretch, *self._slopes_near(stretch, best))
            if moved_worth <= worth:
                break
            worth, best = moved_worth, moved
        return worth, best

    def _slopes_near(self, stretch: range, near: Ramp) -> tuple[Ints, Ints]:
        starts = np.maximum(near.start + _START_MOVES, stretch.start)
        ends = np.minimum(near.end + _END_MOVES, stretch.stop - 1)
        long_enough = ends - starts >= MIN_SLOPE_COMMITS
        return starts[long_enough], ends[long_enough]

    def _best_of(self, stretch: range, starts: Ints, ends: Ints) -> tuple[float, Ramp]:
        totals, variances, overlaps = self._moments(stretch, starts, ends)
        rises = overlaps / variances
        worths = rises * overlaps - self._price_of(ends - starts)
        best = int(worths.argmax())
        rise = rises.item(best)
        before = self.mean + self._level(stretch) - rise * totals.item(best) / len(stretch)
        return worths.item(best), Ramp(starts.item(best), ends.item(best), before, before + rise)

    def _worth_of_pair(self, stretch: range, first: Ramp, second: Ramp) -> float:
        starts, ends = np.array([first.start, second.start]), np.array([first.end, second.end])
        totals, variances, overlaps = self._moments(stretch, starts, ends)
        # The first shape is 1 wherever the second is above 0.
        covariance = totals[1] * (1 - totals[0] / len(stretch))
        shared = covariance / variances[0]
        own_gain = (overlaps[1] - shared * overlaps[0]) ** 2 / (variances[1] - shared * covariance)
        gain = overlaps[0] ** 2 / variances[0] + own_gain
        return float(gain - self._price_of(ends - starts).sum())

    def _moments(self, stretch: range, starts: Ints, ends: Ints) -> tuple[Floats, Floats, Floats]:
        """Returns, of shapes from 0 to 1: sum, centred sum of squares, product with the series."""
        lengths = (ends - starts).astype(np.float64)
        totals = (stretch.stop - 0.5) - (starts + ends) / 2
        variances = totals - totals**2 / len(stretch) - (lengths - 1 / lengths) / 6
        mean_sums = (self.sums_of_sums[ends] - self.sums_of_sums[starts]) / lengths
        overlaps = self.sums.item(stretch.stop) - mean_sums - self._level(stretch) * totals
        return totals, variances, overlaps

    def _level(self, stretch: range) -> float:
        return float(self.sums[stretch.stop] - self.sums[stretch.start]) / len(stretch)

    def _price_of(self, lengths: Ints) -> Floats:
        return np.where(lengths > 1, self.slope_price, self.step_price)
