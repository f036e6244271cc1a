"""Fits a series with level stretches joined by ramps. A ramp one commit long is a step."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.int64]

MIN_POINTS = 5
MIN_SLOPE_COMMITS = 4
_SLOPE_PRICE = 0.5
"""What a slope must explain beyond the best step, as a share of the price of a change."""
_SPIKE_SDS = 3.0
_SCAN_WIDTHS = (3, 8, 24, 72)
_MOVES = np.array([-256, -64, -24, -9, -4, -2, -1, 0, 1, 2, 4, 9, 24, 64, 256])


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


def fit_ramps(series: Floats, min_sd: float) -> list[Ramp]:
    """The ramps that explain more than noise could. The noise is taken to be at least `min_sd`."""
    count = len(series)
    if count < MIN_POINTS:
        return []
    series = _without_spikes(series, _SPIKE_SDS * max(_rough_sd(series), min_sd))
    # A change must lower the squared error by this much. A short series hides its noise more.
    price = (2 * math.log(count) + 6) * (1 + 15 / count) * max(_sd(series), min_sd) ** 2
    ramps = _first_steps(series, price)
    for width in (1, 2, 1):
        _refit(series, ramps, price, width)
    return ramps


def _rough_sd(series: Floats) -> float:
    """From the gaps between neighbours, of which steps and spikes touch only a few."""
    gaps = np.sort(np.abs(np.diff(series)))
    # The 80th percentile, and not the median, which is zero when values are coarsely rounded.
    return float(gaps[int(0.8 * (len(gaps) - 1))]) / (1.28 * math.sqrt(2))


def _sd(series: Floats) -> float:
    gaps = np.diff(series)
    ordinary = gaps[np.abs(gaps) <= 5 * _rough_sd(series)]
    return math.sqrt(float(ordinary @ ordinary) / (2 * len(ordinary)))


def _without_spikes(series: Floats, limit: float) -> Floats:
    """Replaces one or two stray values by the running median, which keeps steps and slopes."""
    smooth = series.copy()
    smooth[2:-2] = np.sort(np.lib.stride_tricks.sliding_window_view(series, 5))[:, 2]
    for end, inward in ((0, 1), (-1, -1)):
        second, third = end + inward, end + 2 * inward
        smooth[second] = sorted((series[end], series[second], smooth[third]))[1]
        # Tukey's end rule: the last value may continue a slope, but not leap on its own.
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


def _refit(series: Floats, ramps: list[Ramp], price: float, width: int) -> None:
    """Replaces each `width` neighbouring ramps by one or none, wherever that costs no more."""
    index = 0
    while index + width <= len(ramps):
        group = ramps[index : index + width]
        low = ramps[index - 1].end if index else 0
        high = ramps[index + width].start + 1 if index + width < len(ramps) else len(series)
        stretch = _Stretch(series, low, high)
        worth, best = stretch.best_ramp(group[0].start, group[-1].end, price)
        if width > 1 and max(worth, 0) < stretch.worth(group, price):
            index += 1
            continue
        ramps[index : index + width] = [best] if worth > 0 else []
        index = index + 1 if width == 1 and worth > 0 else max(index - 1, 0)


class _Stretch:
    """Part of a series. A ramp's worth is the squared error that it removes, less its price."""

    def __init__(self, series: Floats, low: int, high: int) -> None:
        self.low, self.count = low, high - low
        self.mean = float(series[low:high].mean())
        self.centred = series[low:high] - self.mean
        # hinges[k] is the sum of centred[i] * (i - k) over i > k; a ramp is two hinges.
        self.hinges = np.append(self.centred[:0:-1].cumsum().cumsum()[::-1], 0)

    def best_ramp(self, start: int, end: int, price: float) -> tuple[float, Ramp]:
        """The best step or, if it is worth more, the best slope near `start` and `end`."""
        starts = np.arange(self.count - 1)
        gain, ramp = self._best_of(starts, starts + 1)
        slope_gain, slope = self._best_slope(Ramp(start, end))
        if slope_gain - _SLOPE_PRICE * price > gain:
            gain, ramp = slope_gain, slope
        return gain - _price_of(ramp, price), ramp

    def worth(self, ramps: list[Ramp], price: float) -> float:
        positions = np.arange(self.low, self.low + self.count)
        shapes = np.array([np.interp(positions, (r.start, r.end), (0, 1)) for r in ramps])
        shapes -= shapes.mean(axis=1, keepdims=True)
        overlaps = shapes @ self.centred
        gain = float(overlaps @ np.linalg.solve(shapes @ shapes.T, overlaps))
        return gain - sum(_price_of(ramp, price) for ramp in ramps)

    def _best_slope(self, slope: Ramp) -> tuple[float, Ramp]:
        best = 0.0
        while True:
            starts = np.maximum(slope.start - self.low + _MOVES, 0).repeat(len(_MOVES))
            ends = np.tile(np.minimum(slope.end - self.low + _MOVES, self.count - 1), len(_MOVES))
            long_enough = ends - starts >= MIN_SLOPE_COMMITS
            if not long_enough.any():
                return best, slope
            gain, moved = self._best_of(starts[long_enough], ends[long_enough])
            if gain <= best:
                return best, slope
            best, slope = gain, moved

    def _best_of(self, starts: Positions, ends: Positions) -> tuple[float, Ramp]:
        """Least squares, in closed form, for each shape that rises from 0 to 1."""
        lengths, at_top = ends - starts, self.count - ends
        totals = (lengths - 1) / 2 + at_top
        squares = (lengths - 1) * (2 * lengths - 1) / (6 * lengths) + at_top
        overlaps = (self.hinges[starts] - self.hinges[ends]) / lengths
        rises = overlaps / (squares - totals**2 / self.count)
        best = int((rises * overlaps).argmax())
        rise = float(rises[best])
        before = self.mean - rise * float(totals[best]) / self.count
        ramp = Ramp(self.low + int(starts[best]), self.low + int(ends[best]), before, before + rise)
        return rise * float(overlaps[best]), ramp


def _price_of(ramp: Ramp, price: float) -> float:
    return price if ramp.is_step else price * (1 + _SLOPE_PRICE)
