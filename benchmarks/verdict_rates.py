"""False alarms, slowdowns caught and phone time of the rule, beside the reference practice.

The reference takes 3 warm-ups and 9 iterations a side, and is red when the median is over the
threshold in a run and in its rerun. A commit has 20 scenarios and a threshold of 10%. With a
stored before, commits form a chain: each screens against the after blocks of the one before it.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from noise_models import Job, Noise, admitting, models_with_corpus

from analysis.stats.comparison import Verdict
from analysis.stats.policy import Policy
from analysis.stats.samples import Samples, Side
from analysis.stats.verdicts import compare

SCENARIOS = [f"scenario_{number}" for number in range(20)]
HARMLESS_PER_SLOW = 2
SLOWDOWN = 1.15

Stored = tuple[Samples, ...]
Gate = Callable[[Job, Stored], tuple[list[str], Stored]]
"""Runs a job. Gives its red scenarios, and the blocks that it leaves for the next commit."""


def reference(job: Job, stored: Stored) -> tuple[list[str], Stored]:
    red = SCENARIOS
    for _ in range(2):
        if red:
            before, after = (np.median(job.install_and_measure(s, red, 3, 9), 1) for s in Side)
            red = [name for name, ratio in zip(red, after / before, strict=True) if ratio > 1.10]
    return red, ()


def product(policy: Policy, screens: bool, job: Job, stored: Stored) -> tuple[list[str], Stored]:
    measurements = job.follow_plan(policy, stored)
    metrics = compare(measurements, policy).metrics
    red = [m.scenario for m in metrics if m.gating and m.verdict is Verdict.REGRESSED]
    return red, measurements.after if screens else ()


def rates(gate: Gate, noise: Noise, commits: int, seed: int) -> tuple[int, float, float]:
    """Harmless commits red, the percentage of slow ones caught, and a harmless one's mean cost."""
    random = np.random.default_rng(seed)
    harmless = dict.fromkeys(SCENARIOS, 1.0)
    _, stored = gate(Job(noise, harmless, random), ())
    false_reds, caught, costs = 0, [], []
    for number in range(commits):
        if number % HARMLESS_PER_SLOW == 0:
            slow = SCENARIOS[len(caught) % len(SCENARIOS)]
            red, _ = gate(Job(noise, harmless | {slow: SLOWDOWN}, random), stored)
            caught.append(slow in red)
        job = Job(noise, harmless, random)
        red, stored = gate(job, stored)
        false_reds += bool(red)
        costs.append(job.cost)
    return false_reds, 100 * float(np.mean(caught)), float(np.mean(costs))


def row(name: str, noise: Noise, policy: Policy, commits: int, seed: int) -> str:
    gates = reference, partial(product, policy, False), partial(product, policy, True)
    reds, caught, costs = zip(*(rates(gate, noise, commits, seed) for gate in gates), strict=True)
    cells = (
        [f"{100 * count / commits:.2f}" for count in reds],
        [f"{percent:.1f}" for percent in caught],
        [f"{cost / costs[0]:.3f}" for cost in costs],
    )
    return f"| {name} | " + " | ".join(" / ".join(cell) for cell in cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=4000, help="harmless commits for each cell")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--no-history", action="store_true", help="admit by each job's own CoV, as `run` does"
    )
    options = parser.parse_args()
    policy = Policy() if options.no_history else admitting(SCENARIOS)
    models = models_with_corpus()
    print(f"{options.commits} harmless and {options.commits // HARMLESS_PER_SLOW} slow commits.")
    print("Each cell: reference / rounds / rounds with a stored before.\n")
    print("| Noise | Harmless commits red, % | +15% caught, % | Phone time |\n|---|---|---|---|")
    measure = partial(row, policy=policy, commits=options.commits, seed=options.seed)
    with ProcessPoolExecutor() as pool:
        for line in pool.map(measure, models, models.values()):
            print(line, flush=True)


if __name__ == "__main__":
    main()
