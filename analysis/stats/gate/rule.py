"""The rule: judges one metric. The agent's plan and the final verdict both come from here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean

from analysis.stats.comparison import PASSES, Verdict
from analysis.stats.directions import direction_of
from analysis.stats.gate.pairing import PairedMetric, Round, pair
from analysis.stats.gate.shifts import Estimate, Scale, estimate
from analysis.stats.policy import Direction, Limits, Policy, Rule
from analysis.stats.samples import Measurements
from analysis.stats.spread import COV_ITERATIONS, MAX_COV, median, robust_sd, swings_about_zero

MIN_SAMPLES = 3
MIN_ROUNDS_TO_MOVE = 3
MEDIAN_ROUNDS = 2
PASS_ERRORS = 0.5
"""A pass lies this many standard errors within the threshold."""
MOVE_ERRORS = 3.6
"""A regression or an improvement lies this many standard errors from zero."""
SHORT_HISTORY_ERRORS = 2.5
"""A metric that looks steady on few iterations is widened to this many standard errors."""
SCREENING_SHARE = 0.6
"""Screening passes no shift beyond this share of the threshold, however quiet the metric."""
INSTALL_SHARE, MAX_INSTALL_SD = 0.2, 0.02
"""Installs are assumed to differ by this share of the threshold, up to this share of the value."""
DRIFT_SD = 0.02
"""How much a phone is assumed to drift between two jobs."""
TAIL_SHARE = 0.2
"""A median says nothing of this share of the iterations, if they are slow or lost."""
_MEDIAN_INEFFICIENCY = 1.2


class Doubt(Enum):
    """Why a metric whose median would pass is not cleared."""

    SLOW_TAIL = auto()
    LOST_ITERATIONS = auto()
    TOO_NOISY = auto()
    """Its samples do not even rule out a doubling."""


@dataclass(frozen=True, slots=True)
class Margins:
    """How far a metric may move each way, as shifts on its scale."""

    sign: int
    """1 if a rise is for the worse, -1 if a fall is."""
    worse: float
    better: float
    widened: float
    """What before's noise and history add up to, if that is more than `worse`."""
    noisy: bool


@dataclass(frozen=True, slots=True)
class Finding:
    """What a metric's samples say."""

    verdict: Verdict
    """The verdict if nothing more is measured."""
    settled: bool
    """False if another round could be worth its time."""
    scale: Scale
    estimate: Estimate
    ruled_out: float | None = None
    """Of a pass: the smallest shift for the worse that its samples rule out."""
    widened: bool = False
    """Whether it passes with a wider margin than its threshold."""
    doubt: Doubt | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    samples: PairedMetric
    limits: Limits
    direction: Direction
    may_gate: bool
    """False if the metric's kind or a person keeps it from gating. Noise never does."""
    finding: Finding | None
    """None when the sides cannot be compared."""


def judge(measurements: Measurements, policy: Policy) -> Iterator[Judgement]:
    return (judge_metric(samples, policy) for samples in pair(measurements))


def has_enough(samples: PairedMetric) -> bool:
    return min(len(samples.before), len(samples.after)) >= MIN_SAMPLES


def judge_metric(samples: PairedMetric, policy: Policy) -> Judgement:
    limits = policy.limits(samples.scenario, samples.metric)
    direction = limits.direction or direction_of(samples.metric, samples.unit)
    may_gate = (
        direction is not Direction.NONE
        and limits.gate is not False
        and (not samples.explains or policy.promotes(samples.scenario, samples.metric))
    )
    finding = _find(samples, limits, direction, policy) if samples.rounds else None
    return Judgement(samples, limits, direction, may_gate, finding)


def _find(samples: PairedMetric, limits: Limits, direction: Direction, policy: Policy) -> Finding:
    scale = Scale.of(samples.before, samples.after)
    rounds = [(scale.place(before), scale.place(after)) for before, after in samples.rounds]
    unseen_sd = scale.shift_of(abs(scale.baseline) * _unseen_sd(samples, limits))
    found = estimate(rounds, unseen_sd)
    margins = _margins(samples, scale, limits, direction, policy, unseen_sd)
    if samples.screened:
        verdict, settled = _by_screening(found, margins)
    elif policy.rule is Rule.MEDIAN and not margins.noisy:
        shifts = _median_shifts(samples, scale)
        verdict, settled = _by_median(shifts, margins)
        # All runs must be red, so the mildest one decides, and is the one to show.
        shift = min(shifts, key=lambda shift: margins.sign * shift)
        found = found.at(shift, _MEDIAN_INEFFICIENCY)
        rounds = [rounds[shifts.index(shift)]] if len(shifts) > 1 else rounds
    else:
        verdict, settled = _by_rounds(found, margins, len(rounds))
    if not has_enough(samples):
        return Finding(Verdict.INCONCLUSIVE, False, scale, found)
    if direction is Direction.NONE:
        verdict = verdict if verdict is Verdict.UNCHANGED else Verdict.INCONCLUSIVE
        return Finding(verdict, True, scale, found)
    if verdict not in PASSES:
        return Finding(verdict, settled, scale, found)
    harm = margins.sign * found.shift
    slow, of = _slow_iterations(rounds, margins)
    if doubt := _doubt(
        samples, slow >= max(2, TAIL_SHARE * of), scale, margins, harm + found.bound
    ):
        return Finding(Verdict.INCONCLUSIVE, False, scale, found, doubt=doubt)
    # Among a few iterations, a slowdown that comes and goes shows as one stray.
    settled = settled and slow < TAIL_SHARE / 2 * of
    needed_it = policy.rule is Rule.ROUNDS and harm + PASS_ERRORS * found.error > margins.worse
    widened = margins.widened > margins.worse and (margins.noisy or needed_it)
    ruled_out = margins.sign * (max(harm, 0) + found.bound)
    return Finding(verdict, settled, scale, found, ruled_out, widened)


def _margins(
    samples: PairedMetric,
    scale: Scale,
    limits: Limits,
    direction: Direction,
    policy: Policy,
    unseen_sd: float,
) -> Margins:
    """Returns the margins. Only before and history widen them, so adding noise is no escape."""
    size = abs(scale.baseline)
    allowed = max(size * (limits.threshold_pct or 0) / 100, limits.min_change or 0)
    # The nudge keeps rounding from pushing a change of exactly the threshold over it.
    rise, fall = scale.shift_of(allowed) + 1e-12, -scale.shift_of(-allowed) + 1e-12
    sign, worse, better = (-1, fall, rise) if direction is Direction.HIGHER else (1, rise, fall)
    if limits.gate:
        return Margins(sign, worse, better, worse, noisy=False)
    per_cov = 1 if scale.span is None else size / scale.span
    history = policy.noise.get(samples.scenario, {}).get(samples.metric)
    own_sd = robust_sd([scale.place(before) for before, _ in samples.rounds])
    sd = max(own_sd, (history or 0) * per_cov)
    noisy = sd > 0 and sd >= MAX_COV * per_cov
    is_short = history is None and len(samples.before) < COV_ITERATIONS
    errors = MOVE_ERRORS if noisy else SHORT_HISTORY_ERRORS if is_short else 0
    error = math.sqrt(2 * sd**2 / len(samples.before) + unseen_sd**2 / len(samples.rounds))
    return Margins(sign, worse, better, max(worse, errors * error), noisy)


def _unseen_sd(samples: PairedMetric, limits: Limits) -> float:
    """The noise that no block shows, as a share of the value. Exact counts have none."""
    if min(samples.before) == max(samples.before) and min(samples.after) == max(samples.after):
        return 0.0
    install_sd = min(INSTALL_SHARE * (limits.threshold_pct or 0) / 100, MAX_INSTALL_SD)
    return math.hypot(install_sd, DRIFT_SD) if samples.screened else install_sd


def _by_rounds(found: Estimate, margins: Margins, rounds: int) -> tuple[Verdict, bool]:
    """The verdict if this round is the last, and whether it may be."""
    harm, error = margins.sign * found.shift, found.error
    beyond = harm - margins.worse if harm > 0 else -harm - margins.better
    if beyond > 0 and abs(harm) > MOVE_ERRORS * error:
        verdict = Verdict.REGRESSED if harm > 0 else Verdict.IMPROVED
        return verdict, rounds >= MIN_ROUNDS_TO_MOVE and beyond > error
    if harm + PASS_ERRORS * error <= margins.worse:
        return Verdict.UNCHANGED, beyond <= error
    if harm + PASS_ERRORS * error <= margins.widened:
        # More rounds would see finer, which is worth their time only if it looks worse.
        return Verdict.UNCHANGED, rounds >= MIN_ROUNDS_TO_MOVE and harm <= error
    return Verdict.INCONCLUSIVE, False


def _by_screening(found: Estimate, margins: Margins) -> tuple[Verdict, bool]:
    harm = margins.sign * found.shift
    limit = min(SCREENING_SHARE * margins.worse, margins.worse - PASS_ERRORS * found.error)
    if -margins.better <= harm <= limit:
        return Verdict.UNCHANGED, True
    return Verdict.INCONCLUSIVE, False


def _median_shifts(samples: PairedMetric, scale: Scale) -> list[float]:
    """The shift of the median in the run and its rerun. More rounds than that count as one run."""
    runs: Sequence[Round] = samples.rounds
    if len(runs) > MEDIAN_ROUNDS:
        runs = [(samples.before, samples.after)]
    medians = (scale.place([median(before), median(after)]) for before, after in runs)
    return [after - before for before, after in medians]


def _by_median(shifts: Sequence[float], margins: Margins) -> tuple[Verdict, bool]:
    harms = [margins.sign * shift for shift in shifts]
    if min(harms) > margins.worse:
        return Verdict.REGRESSED, len(harms) >= MEDIAN_ROUNDS
    return Verdict.IMPROVED if max(harms) < -margins.better else Verdict.UNCHANGED, True


def _slow_iterations(rounds: Sequence[Round], margins: Margins) -> tuple[float, int]:
    """Returns how many more far-slow iterations after has than before would, and of how many.

    They count only if they make the mean worse by more than the margin.
    """
    before, after = (
        [margins.sign * value for blocks in rounds for value in blocks[side]] for side in (0, 1)
    )
    if fmean(after) - fmean(before) <= margins.widened:
        return 0, len(after)
    far = sorted(before)[math.ceil(0.9 * len(before)) - 1] + margins.widened
    usual = sum(value > far for value in before) * len(after) / len(before)
    return sum(value > far for value in after) - usual, len(after)


def _doubt(
    samples: PairedMetric, has_slow_tail: bool, scale: Scale, margins: Margins, bound: float
) -> Doubt | None:
    if samples.lost_share >= TAIL_SHARE:
        return Doubt.LOST_ITERATIONS
    if has_slow_tail:
        return Doubt.SLOW_TAIL
    # Twice a value that swings about zero, as a frame's overrun does, is no large change.
    doubling = max(scale.shift_of(abs(scale.baseline)), 2 * margins.worse)
    return Doubt.TOO_NOISY if bound > doubling and not swings_about_zero(samples.before) else None
