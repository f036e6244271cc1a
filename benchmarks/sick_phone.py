"""How often a sick phone is found in a pool of 8, and how often a healthy one is accused.

Healthy phones differ by 1%, and each drifts by 1.5% from one attempt to the next. The baseline
holds each phone's median over all its work against the pool's, whatever that work was. Both flag
beyond 4.5% in level or 1.5 times in spread.

The targets, when all phones do the same 40 blocks, are 0.5% accused and 99.8% found. With 1,000
pools, a rate near 0.5% is known only to within about 0.4.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from noise_models import MODELS, Noise

from analysis.stats.phone_deviation import Deviation, WorkTiming, phone_deviations, work_timing
from scheduler.health.diagnosis import diagnose_pace

PHONES = 8
ITERATIONS = 5
HEALTHY_SD, DRIFT_SD = 0.01, 0.015
SLOW, JUMPY = 1.08, 2.0

Attempts = list[tuple[int, list[WorkTiming]]]


@dataclass(frozen=True)
class Workload:
    name: str
    attempts: int
    """For each phone, on average."""
    is_shared: bool
    """Whether every phone measures the same single blocks, or each job runs on one phone."""

    def jobs(self, random: np.random.Generator) -> Iterator[tuple[int, list[str]]]:
        for n in range(self.attempts * PHONES):
            if self.is_shared:
                yield n % PHONES, [str(n // PHONES)]
            else:
                # A shard of two scenarios out of twenty, on a commit and on its parent.
                shard, commit = n % 10, n // 10
                works = [f"{shard}{s}@{commit + side}" for s in "ab" for side in (0, 1)]
                yield int(random.integers(PHONES)), works


WORKLOADS = (
    Workload("40 blocks, the same on every phone", 40, is_shared=True),
    Workload("20 attempts, linked only by consecutive commits", 20, is_shared=False),
    Workload("60 attempts, linked only by consecutive commits", 60, is_shared=False),
)


def block(noise: Noise, random: np.random.Generator) -> np.ndarray:
    logs = random.normal(random.normal(0, noise.install_sd), noise.iteration_sd, ITERATIONS)
    logs += (random.random(ITERATIONS) < noise.spike_share) * np.log(random.uniform(1.5, 3))
    return np.exp(logs + (random.random(ITERATIONS) < noise.slow_mode_share) * math.log(1.25))


def pool(noise: Noise, workload: Workload, random: np.random.Generator) -> tuple[Attempts, float]:
    """Healthy phones' attempts, and the first phone's own offset."""
    healthy, durations = random.normal(0, HEALTHY_SD, PHONES), {}
    attempts = []
    for phone, works in workload.jobs(random):
        factor, paces = math.exp(healthy[phone] + random.normal(0, DRIFT_SD)), []
        for work in works:
            usual_ms = durations.setdefault(work.partition("@")[0], random.lognormal(6, 0.5))
            paces.append(work_timing(work, [(usual_ms * factor * block(noise, random)).tolist()]))
        attempts.append((phone, paces))
    return attempts, healthy[0]


def planted(attempts: Attempts, level: float = 0, spread: float = 0) -> Attempts:
    def sick(pace: WorkTiming) -> WorkTiming:
        return pace._replace(level=pace.level + level, spread=pace.spread + spread)

    return [(phone, paces if phone else list(map(sick, paces))) for phone, paces in attempts]


def plain_deviations(attempts: Attempts) -> dict[int, Deviation]:
    rows = np.array([(phone, it.level, it.spread) for phone, paces in attempts for it in paces])
    medians = np.array([np.median(rows[rows[:, 0] == n, 1:], 0) for n in range(PHONES)])
    ratios = np.exp(medians - np.median(medians, 0))
    return {n: Deviation(100 * (a - 1), b, 40, 40, PHONES, {}) for n, (a, b) in enumerate(ratios)}


def rates(noise: Noise, workload: Workload, pools: int) -> list[str]:
    def flagged(found: dict[int, Deviation]) -> set[int]:
        return {n for n, offset in found.items() if (it := diagnose_pace(offset)) and not it.doubt}

    random, counts = np.random.default_rng(1), np.zeros((2, 3))
    for _ in range(pools):
        well, own = pool(noise, workload, random)
        slow, jumpy = planted(well, math.log(SLOW) - own), planted(well, spread=math.log(JUMPY))
        for row, method in zip(counts, (plain_deviations, phone_deviations), strict=True):
            row += bool(flagged(method(well))), *(0 in flagged(method(it)) for it in (slow, jumpy))
    return [f"{100 * plain / pools:.1f} / {100 * ours / pools:.1f}" for plain, ours in counts.T]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=1000)
    parser.add_argument("--noise", action="append", choices=[n for n in MODELS if n != "drift"])
    options = parser.parse_args()
    print(f"In % of {options.pools} pools. Each cell: plain medians / Pacegate.")
    print("Target, on typical noise and 40 shared blocks: 0.5 accused, 99.8 of slow found.\n")
    print("| Noise | Work | A healthy phone accused | 8% slow found | Twice as jumpy found |")
    print("|---" * 5 + "|")
    for name in options.noise or ("quiet", "typical", "noisy"):
        for workload in WORKLOADS:
            cells = rates(MODELS[name], workload, options.pools)
            print(f"| {name} | {workload.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
