"""Estimates how far after lies from before, and how sure that is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from analysis.stats.gate.pairing import Block, Round
from analysis.stats.spread import clipped, finite, median, robust_sd

MAX_RANKED = 500
"""A longer block is stood in for by this many of its quantiles, which bounds time and memory."""
_TYPICAL_INSTALL_SHARE = 0.7
"""The rule allows generously for installs. An interval takes the typical part of that."""
RULE_OUT_ERRORS, SCREENING_ERRORS = 2.7, 2.9
"""A shift this many standard errors away is ruled out: in paired rounds, and by after alone."""
_Z_80, _Z_95 = 1.28, 1.96
_STUDENT_95 = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31)


@dataclass(frozen=True, slots=True)
class Scale:
    """Where shifts are measured: on logarithms or, if a value is not positive, on differences."""

    baseline: float
    span: float | None
    """The unit of differences: the largest value, so that none overflows. None for logarithms."""

    @classmethod
    def of(cls, before: Block, after: Block) -> "Scale":
        low, high = min(min(before), min(after)), max(max(before), max(after))
        return cls(median(before), None if low > 0 else max(-low, high) or 1.0)

    def place(self, values: Block) -> list[float]:
        if self.span is None:
            return list(map(math.log, values))
        return [value / self.span for value in values]

    def shift_of(self, change: float) -> float:
        """The shift that moves the baseline by `change`, in the metric's unit."""
        if self.span is None:
            return math.log(max(1 + change / self.baseline, 1e-300))
        return change / self.span

    def change_of(self, shift: float) -> float | None:
        if self.span is None:
            return finite(self.baseline * math.expm1(min(shift, 700)))
        return finite(shift * self.span)

    def percent_of(self, shift: float) -> float | None:
        change = self.change_of(shift)
        if change is None or self.baseline == 0:
            return 0.0 if change == 0 else None
        return finite(change / abs(self.baseline) * 100)


@dataclass(frozen=True, slots=True)
class Estimate:
    shift: float
    error: float
    """The standard error of the shift."""
    margin: float
    """Half of the width of its 95% interval."""
    bound: float
    """The true shift is further than this on one side less than once in a hundred."""

    def at(self, shift: float, inefficiency: float) -> "Estimate":
        """The same evidence, summed up by a less efficient statistic."""
        return Estimate(shift, self.error, self.margin * inefficiency, self.bound * inefficiency)


def estimate(rounds: Sequence[Round], install_sd: float, known_sd: float = 0) -> Estimate:
    """Combines rounds. The iterations of one install are not independent evidence; rounds are.

    `known_sd` is the noise between iterations that history has seen. A few may show less by luck.
    """
    sizes = [len(before) * len(after) / (len(before) + len(after)) for before, after in rounds]
    total = sum(sizes)
    parts = [(size / total, *_shift(*round_)) for size, round_ in zip(sizes, rounds, strict=True)]
    mean = sum(weight * shift for weight, shift, _ in parts)
    sampling = math.hypot(*(weight * error for weight, _, error in parts))
    sampling = max(sampling, known_sd / math.sqrt(total))
    installs = install_sd * math.hypot(*(weight for weight, _, _ in parts))
    scatter = sum(weight * (shift - mean) ** 2 for weight, shift, _ in parts)
    between = math.sqrt(scatter / max(len(rounds) - 1, 1))
    within = math.hypot(sampling, _TYPICAL_INSTALL_SHARE * installs)
    error = max(math.hypot(sampling, installs), between)
    student = _student_95(sum(len(before) + len(after) - 2 for before, after in rounds))
    margin = _margin(len(rounds), within * student, between)
    return Estimate(
        mean, error, margin, error * RULE_OUT_ERRORS * (1 if known_sd else student / _Z_95)
    )


def against_level(after: Block, level: float, iteration_sd: float, other_sd: float) -> Estimate:
    """Compares one install with a remembered level. `other_sd` is of the install and the level."""
    if (own_sd := robust_sd([after])) > 2 * iteration_sd:
        iteration_sd = own_sd
    error = math.sqrt(iteration_sd**2 / len(after) + other_sd**2)
    shift = fmean(clipped(after, iteration_sd)) - level
    return Estimate(shift, error, error * _Z_95, error * SCREENING_ERRORS)


def _margin(rounds: int, assumed: float, between: float) -> float:
    """Returns half the interval: from the scatter of three rounds or more, or else as assumed."""
    # Student's factor for two rounds, 12.7, would give an interval too wide to say anything.
    observed = between * _student_95(max(rounds - 1, 2))
    # Rounds can agree by luck, so a share of the assumed margin is the least that is claimed.
    return max(observed, assumed * {1: 1.0, 2: 0.7}.get(rounds, 0.5))


def _shift(before: Block, after: Block) -> tuple[float, float]:
    """The median of all differences (Hodges-Lehmann), and its error from their rank interval."""
    differences = np.subtract.outer(_thinned(after), _thinned(before)).ravel()
    differences.sort()
    count, pairs = len(differences), len(before) * len(after)
    rank_sd = math.sqrt((len(before) + len(after) + 1) / (12 * pairs))
    low = max(int(count * (0.5 - _Z_80 * rank_sd)), 0)
    middle = (differences.item((count - 1) // 2) + differences.item(count // 2)) / 2
    return middle, (differences.item(-1 - low) - differences.item(low)) / (2 * _Z_80)


def _thinned(values: Block) -> Block:
    if len(values) <= MAX_RANKED:
        return values
    ordered = sorted(values)
    return [ordered[int((rank + 0.5) * len(values) / MAX_RANKED)] for rank in range(MAX_RANKED)]


def _student_95(freedom: int) -> float:
    """Student's two-sided 95% quantile, to within 0.01. Importing SciPy for it costs a second."""
    if freedom <= len(_STUDENT_95):
        return _STUDENT_95[max(freedom, 1) - 1]
    return _Z_95 + 2.4 / (freedom - 1)
