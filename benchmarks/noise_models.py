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
from analysis.stats.history.noise import recent_cov
from analysis.stats.policy import Limits, Policy
from analysis.stats.samples import Measurements, Samples, Side
from analysis.stats.spread import MAX_COV, cov

INSTALL_COST = 6
WARM_AFTER_COST = 500
BETWEEN_JOBS_SD = 0.02
"""Of the difference between one job and another on the same phone."""
BASELINE_MS = 400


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

    def __init__(self, noise: Noise, slowdowns: dict[str, float], random: np.random.Generator):
        self.noise, self.slowdowns, self.random = noise, slowdowns, random
        self.level = math.log(BASELINE_MS) + random.normal(0, BETWEEN_JOBS_SD / math.sqrt(2))
        self.cost = 0

    def install_and_measure(
        self, side: Side, scenarios: Sequence[str], warmups: int, iterations: int
    ) -> np.ndarray:
        """A row of milliseconds for each scenario."""
        noise, random, shape = self.noise, self.random, (len(scenarios), iterations)
        logs = random.normal(self.level, noise.iteration_sd, shape)
        logs += random.normal(0, noise.install_sd, (len(scenarios), 1))
        if noise.recordings:
            logs += [self._replay(scenario, iterations) for scenario in scenarios]
        values = np.exp(logs)
        values *= np.where(
            random.random(shape) < noise.spike_share, random.uniform(1.5, 3, shape), 1
        )
        values *= np.where(random.random(shape) < noise.slow_mode_share, 1.25, 1)
        slots = np.arange(len(scenarios) * (warmups + iterations)).reshape(len(scenarios), -1)
        moments = self.cost + INSTALL_COST + slots[:, warmups:]
        values *= 1 + noise.warming * np.minimum(moments / WARM_AFTER_COST, 1)
        self.cost += INSTALL_COST + slots.size
        if side is Side.AFTER:
            values *= [[self.slowdowns[scenario]] for scenario in scenarios]
        return values

    def _replay(self, scenario: str, iterations: int) -> np.ndarray:
        recordings = self.noise.recordings
        recording = recordings[list(self.slowdowns).index(scenario) % len(recordings)]
        start = self.random.integers(len(recording) - iterations + 1)
        return recording[start : start + iterations]

    def follow_plan(self, policy: Policy, stored: tuple[Samples, ...] = ()) -> Measurements:
        """Does what the agent does: measures whatever `next_round` asks for."""
        measurements = Measurements(stored=stored)
        while plan := next_round(list(self.slowdowns), measurements, policy):
            for side in plan.sides:
                rows = self.install_and_measure(side, plan.scenarios, plan.warmups, plan.iterations)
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


def with_history(scenarios: Sequence[str], noise: Noise) -> Policy:
    """The default policy, as the server sends it once it has seen some blocks of each scenario."""
    job = Job(noise, dict.fromkeys(scenarios, 1.0), np.random.default_rng(0))
    seen = np.stack([job.install_and_measure(Side.BEFORE, scenarios, 3, 5) for _ in range(6)], 1)
    covs = map(recent_cov, seen.tolist())
    return Policy(noise={name: {"duration": it} for name, it in zip(scenarios, covs, strict=True)})
