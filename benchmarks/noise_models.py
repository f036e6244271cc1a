"""Seeded phones made of noise alone, on which the benchmarks run the product's own rule.

Time is counted in iterations: a warm-up costs one, and an install six.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.formats.samples.reader import read_samples
from analysis.stats.gate.round_plans import next_round
from analysis.stats.policy import Limits, Policy
from analysis.stats.samples import Measurements, Samples, Side
from analysis.stats.spread import MAX_COV, cov

INSTALL_COST = 6
WARM_AFTER_COST = 500
BETWEEN_JOBS_SD = 0.02
"""Of the difference between one job and another on the same phone."""
BASELINE_MS = 400
NOTHING_KNOWN = Measurements()


@dataclass(frozen=True)
class Noise:
    """Each term multiplies the value, so they add up on logarithms."""

    iteration_sd: float
    install_sd: float = 0.01
    spike_share: float = 0.0
    """The share of iterations that take 1.5 to 3 times as long."""
    slow_mode_share: float = 0.0
    """The share of iterations that take 1.25 times as long."""
    warming: float = 0.0
    """How much slower the phone gets as a job warms it."""
    cold_iterations: int = 0
    """How many of a block's first iterations, warm-ups included, take 1.3 times as long."""
    forks: np.ndarray | None = None
    """Logarithms of real benchmarks, by scenario and fork. An install replays one fork."""
    recordings: tuple[np.ndarray, ...] = ()
    """Logarithms of real series. Each scenario replays stretches of one."""


MODELS = {
    "quiet": Noise(0.03),
    "typical": Noise(0.07),
    "noisy": Noise(0.14),
    "spiky": Noise(0.05, spike_share=0.05),
    "drift": Noise(0.05, warming=0.10),
    "install": Noise(0.05, install_sd=0.03),
    "bimodal": Noise(0.03, slow_mode_share=0.30),
    "slow to warm": Noise(0.05, cold_iterations=2),
}


def models_with_corpus() -> dict[str, Noise]:
    """Adds the long timing series under PACEGATE_CORPUS that are steady enough to gate."""
    folder = os.environ.get("PACEGATE_CORPUS")
    if not folder:
        return MODELS
    recordings = tuple(
        np.log(block.values[3:]) - np.median(np.log(block.values))
        for path in sorted(Path(folder, "benchmark").glob("*.json"))
        for block in read_samples(path.read_bytes(), path.name).samples
        if block.unit in ("ms", "ns")
        and len(block.values) >= 30
        and min(block.values) > 0
        and cov(block.values) < MAX_COV
    )
    return MODELS | {f"replay of {len(recordings)}": Noise(0.0, recordings=recordings)}


class Job:
    """One job on a phone. `slowdowns` gives each scenario's true ratio of after to before."""

    def __init__(
        self,
        noise: Noise,
        slowdowns: dict[str, float],
        random: np.random.Generator,
        levels: dict[str, float] | None = None,
    ):
        """`levels` gives each scenario's ratio of before on this phone to the usual value."""
        self.noise, self.slowdowns, self.random = noise, slowdowns, random
        self.levels = levels or dict.fromkeys(slowdowns, 1.0)
        self.level = math.log(BASELINE_MS) + random.normal(0, BETWEEN_JOBS_SD / math.sqrt(2))
        self.places = {name: place for place, name in enumerate(slowdowns)}
        self.iterations = self.installs = 0

    @property
    def cost(self) -> int:
        return self.iterations + INSTALL_COST * self.installs

    def install(self) -> None:
        self.installs += 1
        self._offsets = self.random.normal(0, self.noise.install_sd, len(self.places))
        if self.noise.forks is not None:
            self._forks = self.random.integers(self.noise.forks.shape[1], size=len(self.places))

    def measure(
        self, side: Side, scenarios: Sequence[str], warmups: Sequence[int] | int, iterations: int
    ) -> np.ndarray:
        """A row of milliseconds for each scenario."""
        noise, random, shape = self.noise, self.random, (len(scenarios), iterations)
        places = [self.places[scenario] for scenario in scenarios]
        warmups = np.broadcast_to(warmups, len(scenarios))
        logs = random.normal(self.level, noise.iteration_sd, shape) + self._offsets[places, None]
        if noise.recordings or noise.forks is not None:
            logs += [self._replay(place, iterations) for place in places]
        values = np.exp(logs)
        values *= np.where(
            random.random(shape) < noise.spike_share, random.uniform(1.5, 3, shape), 1
        )
        values *= np.where(random.random(shape) < noise.slow_mode_share, 1.25, 1)
        values *= np.where(warmups[:, None] + np.arange(iterations) < noise.cold_iterations, 1.3, 1)
        ends = np.cumsum(warmups + iterations)
        moments = self.cost + ends[:, None] - iterations + np.arange(iterations)
        values *= 1 + noise.warming * np.minimum(moments / WARM_AFTER_COST, 1)
        self.iterations += int(ends[-1])
        ratios = self.slowdowns if side is Side.AFTER else {}
        return values * [[self.levels[it] * ratios.get(it, 1)] for it in scenarios]

    def install_and_measure(
        self, side: Side, scenarios: Sequence[str], warmups: int, iterations: int
    ) -> np.ndarray:
        self.install()
        return self.measure(side, scenarios, warmups, iterations)

    def _replay(self, place: int, iterations: int) -> np.ndarray:
        recordings, forks = self.noise.recordings, self.noise.forks
        recording = (
            recordings[place % len(recordings)] if recordings else forks[place, self._forks[place]]
        )
        start = self.random.integers(len(recording) - iterations + 1)
        return recording[start : start + iterations]

    def follow_plan(self, policy: Policy, known: Measurements = NOTHING_KNOWN) -> Measurements:
        """Does what the agent does: measures whatever `next_round` asks for."""
        measurements = known
        while plan := next_round(list(self.slowdowns), measurements, policy):
            for side in plan.sides:
                if plan.fresh_install:
                    self.install()
                warmups = list(plan.warmups.values())
                rows = self.measure(side, plan.scenarios, warmups, plan.iterations)
                measurements = measurements.adding(side, blocks(plan.scenarios, rows, plan.number))
        return measurements


def blocks(scenarios: Sequence[str], rows: np.ndarray, number: int) -> tuple[Samples, ...]:
    return tuple(
        Samples(scenario=scenario, metric="duration", unit="ms", values=values, round=number)
        for scenario, values in zip(scenarios, rows.tolist(), strict=True)
    )


def admitting(scenarios: Sequence[str]) -> Policy:
    """The default policy, with no widening, as a bisection uses it."""
    return Policy(scenarios=dict.fromkeys(scenarios, Limits(gate=True)))
