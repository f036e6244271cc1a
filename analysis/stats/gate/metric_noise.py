"""Works out a metric's noise from its history and from before. After has no say in it."""

import math
from dataclasses import dataclass
from statistics import variance

from analysis.stats.gate.pairing import PairedMetric
from analysis.stats.gate.shifts import Scale
from analysis.stats.policy import Limits, Policy
from analysis.stats.spread import COV_ITERATIONS, MAX_COV, median, robust_sd

INSTALL_SHARE, MAX_INSTALL_SD = 0.2, 0.02
"""With no history, two installs are taken to differ by this share of the threshold, up to this."""
UNKNOWN_INSTALL_SD = 0.045
"""Some apps' installs differ by far more, so a pass claims to rule out less than it seems to."""
ROUNDS_TO_SHOW_INSTALLS = 3
DRIFT_SD = 0.02
"""With no history, how much a phone is assumed to drift between two jobs."""


@dataclass(frozen=True, slots=True)
class NoiseEstimate:
    """Standard deviations, on the metric's scale."""

    iteration_sd: float
    known_sd: float
    """The same, if history has seen it, and else zero."""
    usual_install_sd: float
    install_sd: float
    """The usual one, or more if before's installs in this job show that."""
    drift_sd: float
    level_sd: float | None
    unknown_sd: float
    """With no history, how far apart installs may be and not show it, in one round."""
    is_high: bool
    is_unproven: bool

    @property
    def floor(self) -> float:
        """The error of after alone, with all the iterations that screening takes."""
        return math.hypot(self.install_sd, self.level_sd or self.drift_sd, self.iteration_sd / 4)

    def error(self, iterations: int, installs: int, *, proven: bool = True) -> float:
        """Returns the error of a comparison with this much of each side."""
        install_sd = self.install_sd if proven else self.usual_install_sd
        return math.sqrt(2 * (self.iteration_sd**2 / iterations + install_sd**2 / installs))


def noise_of(samples: PairedMetric, scale: Scale, limits: Limits, policy: Policy) -> NoiseEstimate:
    share = 1 if scale.span is None else abs(scale.baseline) / scale.span
    known, cov = samples.baseline, policy.noise.get(samples.scenario, {}).get(samples.metric)
    blocks = [scale.place(before) for before, _ in samples.rounds]
    unit = known.size / (scale.span or scale.baseline) if known and known.size else share
    sd = known.iteration_sd * unit if known else max(robust_sd(blocks), (cov or 0) * share)
    # Exact counts have no noise that a block does not show.
    varies = any(min(side) < max(side) for side in (samples.before, samples.after))
    assumed = min(INSTALL_SHARE * (limits.threshold_pct or 0) / 100, MAX_INSTALL_SD) / math.sqrt(2)
    usual = varies * (known.install_sd * unit if known else assumed * share)
    centres = list(map(median, blocks))
    # One odd install of before could hide a slowdown, and only the level shows it. As that may be
    # stale, it only asks for more rounds, and has no say once they can speak for themselves.
    is_early = not samples.screened and len(blocks) < ROUNDS_TO_SHOW_INSTALLS
    if is_early and known and known.level is not None and (scale.span or known.level > 0):
        centres += scale.place([known.level])
    # A few centres can lie far apart by chance.
    seen = variance(centres) - 4 * sd**2 / len(blocks[0]) if len(centres) > 1 else 0
    level_sd = None
    if known and known.level is not None:
        # A count that stays at zero has no margin to spend on doubt, and needs none.
        level_sd = known.level_sd * unit if varies or known.level else 0
    return NoiseEstimate(
        iteration_sd=sd,
        known_sd=sd if known else 0,
        usual_install_sd=usual,
        install_sd=math.sqrt(max(usual**2, seen)),
        drift_sd=0 if known else varies * share * DRIFT_SD,
        level_sd=level_sd,
        unknown_sd=0 if known else varies * share * UNKNOWN_INSTALL_SD,
        is_high=sd > 0 and sd >= MAX_COV * share,
        is_unproven=not known and cov is None and len(samples.before) < COV_ITERATIONS,
    )
