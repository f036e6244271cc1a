"""False alarms, slowdowns caught and phone time of the rule, beside the reference practice.

The reference takes 3 warm-ups and 9 iterations a side, and is red when the median is over the
threshold in a run and in its rerun. A commit has 20 scenarios and a threshold of 10%. With a
stored before, commits form a chain: each screens against the after blocks of the one before it.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from noise_models import Job, Noise, models_with_corpus, with_history

from analysis.stats.comparison import Verdict
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Samples, Side

SCENARIOS = [f"scenario_{number}" for number in range(20)]
HARMLESS_PER_SLOW = 2
SLOWDOWN = 1.15

Stored = tuple[Samples, ...]


class Ending(NamedTuple):
    red: list[str]
    undecided: bool = False
    stored: Stored = ()
    """The blocks that it leaves for the next commit."""


Gate = Callable[[Job, Stored], Ending]


def reference(job: Job, stored: Stored) -> Ending:
    red = SCENARIOS
    for _ in range(2):
        if red:
            before, after = (np.median(job.install_and_measure(s, red, 3, 9), 1) for s in Side)
            red = [name for name, ratio in zip(red, after / before, strict=True) if ratio > 1.10]
    return Ending(red)


def product(policy: Policy, screens: bool, job: Job, stored: Stored) -> Ending:
    measurements = job.follow_plan(policy, stored)
    comparison = compare(measurements, policy)
    red = [metric.scenario for metric in comparison.regressions]
    undecided = comparison.verdict is Verdict.INCONCLUSIVE
    return Ending(red, undecided, measurements.after if screens else ())


def rates(gate: Gate, noise: Noise, commits: int, seed: int) -> list[float]:
    """The percentages of the table's columns, and a harmless commit's mean cost."""
    random = np.random.default_rng(seed)
    harmless = dict.fromkeys(SCENARIOS, 1.0)
    ending = gate(Job(noise, harmless, random), ())
    harmless_ends, slow_ends, costs = [], [], []
    for number in range(commits):
        if number % HARMLESS_PER_SLOW == 0:
            slow = SCENARIOS[len(slow_ends) % len(SCENARIOS)]
            red, undecided, _ = gate(Job(noise, harmless | {slow: SLOWDOWN}, random), ending.stored)
            slow_ends.append((slow in red, not (red or undecided)))
        job = Job(noise, harmless, random)
        ending = gate(job, ending.stored)
        harmless_ends.append((bool(ending.red), ending.undecided))
        costs.append(job.cost)
    return [*100 * np.mean(harmless_ends, 0), *100 * np.mean(slow_ends, 0), float(np.mean(costs))]


def row(name: str, noise: Noise, history: bool, commits: int, seed: int) -> str:
    policy = with_history(SCENARIOS, noise) if history else Policy()
    gates = reference, partial(product, policy, False), partial(product, policy, True)
    *shares, costs = zip(*(rates(gate, noise, commits, seed) for gate in gates), strict=True)
    cells = [[f"{percent:.2f}" for percent in column] for column in shares]
    cells.append([f"{cost / costs[0]:.2f}" for cost in costs])
    return f"| {name} | " + " | ".join(" / ".join(cell) for cell in cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=4000, help="harmless commits for each cell")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--no-history", action="store_true", help="know nothing of the noise, as `run` does"
    )
    options = parser.parse_args()
    models = models_with_corpus()
    print(f"{options.commits} harmless and {options.commits // HARMLESS_PER_SLOW} slow commits.")
    print("Each cell: reference / rounds / rounds with a stored before.\n")
    print("| Noise | Harmless red, % | No verdict, % | +15% red, % | Green, % | Phone time |")
    print("|---" * 6 + "|")
    measure = partial(
        row, history=not options.no_history, commits=options.commits, seed=options.seed
    )
    with ProcessPoolExecutor() as pool:
        for line in pool.map(measure, models, models.values()):
            print(line, flush=True)


if __name__ == "__main__":
    main()
