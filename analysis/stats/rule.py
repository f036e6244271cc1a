"""The rule: judges one metric. The agent's plan and the final verdict both come from here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analysis.stats.comparison import Verdict
from analysis.stats.directions import direction_of
from analysis.stats.pairing import PairedMetric, Round, pair
from analysis.stats.policy import Direction, Limits, Policy, Rule
from analysis.stats.samples import Measurements
from analysis.stats.shifts import Estimate, Scale, estimate
from analysis.stats.spread import COV_ITERATIONS, is_noisy, median

MIN_SAMPLES = 3
MIN_ROUNDS_TO_MOVE = 3
MEDIAN_ROUNDS = 2
PASS_ERRORS = 0.5
"""A pass lies this many standard errors within the threshold."""
MOVE_ERRORS = 3.6
"""A regression or an improvement lies this many standard errors from zero."""
SCREENING_SHARE = 0.6
"""Screening passes no shift beyond this share of the threshold, however quiet the metric."""
INSTALL_SHARE, MAX_INSTALL_SD = 0.2, 0.02
"""Installs are assumed to differ by this share of the threshold, up to this share of the value."""
DRIFT_SD = 0.02
"""How much a phone is assumed to drift between two jobs."""
_MEDIAN_INEFFICIENCY = 1.2


@dataclass(frozen=True, slots=True)
class Tolerance:
    """How far a metric may move each way, as shifts on its scale."""

    sign: int
    """1 if a rise is for the worse, -1 if a fall is."""
    worse: float
    better: float


@dataclass(frozen=True, slots=True)
class Finding:
    """What a metric's samples say."""

    verdict: Verdict
    """The verdict if nothing more is measured."""
    settled: bool
    """False if another round could be worth its time."""
    looks_worse: bool
    scale: Scale
    estimate: Estimate


@dataclass(frozen=True, slots=True)
class Judgement:
    samples: PairedMetric
    limits: Limits
    direction: Direction
    may_gate: bool
    """False if the metric's kind or the policy keeps it from gating, whatever its noise."""
    gating: bool
    finding: Finding | None
    """None when the sides cannot be compared."""


def judge(measurements: Measurements, policy: Policy) -> Iterator[Judgement]:
    return (_judge_metric(samples, policy) for samples in pair(measurements))


def has_enough(samples: PairedMetric) -> bool:
    return min(len(samples.before), len(samples.after)) >= MIN_SAMPLES


def _judge_metric(samples: PairedMetric, policy: Policy) -> Judgement:
    limits = policy.limits(samples.scenario, samples.metric)
    direction = limits.direction or direction_of(samples.metric, samples.unit)
    may_gate = (
        direction is not Direction.NONE
        and limits.gate is not False
        and (not samples.explains or policy.promotes(samples.scenario, samples.metric))
    )
    if not samples.rounds:
        return Judgement(samples, limits, direction, may_gate, gating=False, finding=None)
    # Only before decides admission, so that a commit cannot escape by adding noise.
    barely_sampled = policy.gates is not None and len(samples.before) < COV_ITERATIONS
    gating = may_gate and (limits.gate or not (barely_sampled or is_noisy(samples.before)))
    finding = _find(samples, limits, direction, policy.rule)
    return Judgement(samples, limits, direction, may_gate, gating, finding)


def _find(samples: PairedMetric, limits: Limits, direction: Direction, rule: Rule) -> Finding:
    scale = Scale.of(samples.before, samples.after)
    allowed = max(abs(scale.baseline) * (limits.threshold_pct or 0) / 100, limits.min_change or 0)
    # The nudge keeps rounding from pushing a change of exactly the threshold over it.
    rise, fall = scale.shift_of(allowed) + 1e-12, -scale.shift_of(-allowed) + 1e-12
    higher = direction is Direction.HIGHER
    tolerance = Tolerance(-1, fall, rise) if higher else Tolerance(1, rise, fall)
    rounds = [(scale.place(before), scale.place(after)) for before, after in samples.rounds]
    found = estimate(rounds, scale.shift_of(abs(scale.baseline) * _unseen_sd(samples, limits)))
    if samples.screened:
        verdict, settled = _by_screening(found, tolerance)
    elif rule is Rule.MEDIAN:
        shifts = _median_shifts(samples, scale)
        verdict, settled = _by_median(shifts, tolerance)
        # All runs must be red, so the mildest one decides, and is the one to show.
        shift = min(shifts, key=lambda shift: tolerance.sign * shift)
        found = Estimate(shift, found.error, found.margin * _MEDIAN_INEFFICIENCY)
    else:
        verdict, settled = _by_rounds(found, tolerance, len(rounds))
    if not has_enough(samples):
        verdict, settled = Verdict.INCONCLUSIVE, False
    elif direction is Direction.NONE and verdict is not Verdict.UNCHANGED:
        verdict = Verdict.INCONCLUSIVE
    return Finding(verdict, settled, tolerance.sign * found.shift > tolerance.worse, scale, found)


def _unseen_sd(samples: PairedMetric, limits: Limits) -> float:
    """The noise that no block shows, as a share of the value. Exact counts have none."""
    if min(samples.before) == max(samples.before) and min(samples.after) == max(samples.after):
        return 0.0
    install_sd = min(INSTALL_SHARE * (limits.threshold_pct or 0) / 100, MAX_INSTALL_SD)
    return math.hypot(install_sd, DRIFT_SD) if samples.screened else install_sd


def _by_rounds(found: Estimate, tolerance: Tolerance, rounds: int) -> tuple[Verdict, bool]:
    """The verdict if this round is the last, and whether it may be."""
    harm, error = tolerance.sign * found.shift, found.error
    beyond = harm - tolerance.worse if harm > 0 else -harm - tolerance.better
    if beyond > 0 and abs(harm) > MOVE_ERRORS * error:
        verdict = Verdict.REGRESSED if harm > 0 else Verdict.IMPROVED
        return verdict, rounds >= MIN_ROUNDS_TO_MOVE and beyond > error
    if harm + PASS_ERRORS * error <= tolerance.worse:
        return Verdict.UNCHANGED, beyond <= error
    return Verdict.INCONCLUSIVE, False


def _by_screening(found: Estimate, tolerance: Tolerance) -> tuple[Verdict, bool]:
    harm = tolerance.sign * found.shift
    limit = min(SCREENING_SHARE * tolerance.worse, tolerance.worse - PASS_ERRORS * found.error)
    if -tolerance.better <= harm <= limit:
        return Verdict.UNCHANGED, True
    return Verdict.INCONCLUSIVE, False


def _median_shifts(samples: PairedMetric, scale: Scale) -> list[float]:
    """The shift of the median in the run and its rerun. More rounds than that count as one run."""
    runs: Sequence[Round] = samples.rounds
    if len(runs) > MEDIAN_ROUNDS:
        runs = [(samples.before, samples.after)]
    medians = (scale.place([median(before), median(after)]) for before, after in runs)
    return [after - before for before, after in medians]


def _by_median(shifts: Sequence[float], tolerance: Tolerance) -> tuple[Verdict, bool]:
    harms = [tolerance.sign * shift for shift in shifts]
    if min(harms) > tolerance.worse:
        return Verdict.REGRESSED, len(harms) >= MEDIAN_ROUNDS
    return Verdict.IMPROVED if max(harms) < -tolerance.better else Verdict.UNCHANGED, True
