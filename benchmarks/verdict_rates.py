"""False alarms, slowdowns caught and phone time of the rule, beside the reference practice.

The reference takes 3 warm-ups and 9 iterations a side, and is red when the median is over the
threshold in a run and in its rerun. A commit has 20 scenarios and a threshold of 10%.

Commits form chains on a main branch, and the product's own memory learns from each. A chain's first
commits are not counted. A harmless commit moves one scenario in twenty by about 2%. Before every
second one, a pull request makes one scenario 15% slower; and where that series is too noisy to
resolve 15%, another makes it as much slower as it can resolve.

The JMH replay is of servers, and a fork stands for an install. The main branch runs on five forks
of each benchmark. What is judged, the harmless commits too, are pull requests on the other five.

The targets are in docs/benchmarks.md.
"""

import argparse
import gzip
import json
import math
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from noise_models import Job, Noise, models_with_corpus

from analysis.stats.comparison import PASSES, Comparison, Verdict
from analysis.stats.gate.rule import judge
from analysis.stats.gate.verdicts import compare
from analysis.stats.history.memory import JobContext, baselines_for, learn_from
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Side

SCENARIOS = [f"scenario_{number}" for number in range(20)]
HARMLESS = dict.fromkeys(SCENARIOS, 1.0)
SLOWDOWN = 1.15
UNCOUNTED, CHAIN, COMMITS_A_DAY = 30, 150, 50
INSTALL_PRICES = (6, 30)
JMH = "JMH replay"


class Branch:
    """A main branch on a pool of phones, and what the lab remembers of it."""

    def __init__(self, noise: Noise, options: argparse.Namespace, random: np.random.Generator):
        self.noise, self.options, self.random = noise, options, random
        self.levels, self.number = HARMLESS, 0
        self.speeds = np.exp(random.normal(0, 0.03, options.phones))
        self.memories = {name: {} for name in SCENARIOS}
        self.last_phone, self.last_blocks = None, ()

    def job(self, noise: Noise, changes: dict[str, float]) -> tuple[Job, int]:
        phone = int(self.random.integers(self.options.phones))
        levels = {name: level * self.speeds[phone] for name, level in self.levels.items()}
        return Job(noise, changes, self.random, levels), phone

    def run(self, job: Job, phone: int) -> tuple[Measurements, Comparison]:
        day, base = self.number / COMMITS_A_DAY, str(self.number)
        baselines = [
            baseline
            for name, memories in self.memories.items()
            for baseline in baselines_for(memories, name, base, str(phone), day)
        ]
        has_level = {it.scenario for it in baselines if it.level}
        stored = [
            it for it in self.last_blocks if phone == self.last_phone or it.scenario in has_level
        ]
        measurements = job.follow_plan(Policy(), Measurements(stored=stored, baselines=baselines))
        return measurements, compare(measurements, Policy())

    def merge(self, changes: dict[str, float]) -> tuple[Job, Comparison]:
        job, phone = self.job(self.noise, changes)
        measurements, comparison = self.run(job, phone)
        self.levels = {name: level * changes[name] for name, level in self.levels.items()}
        self.number += 1
        if self.options.no_history:
            return job, comparison
        builds = str(self.number - 1), str(self.number)
        context = JobContext(str(phone), self.number / COMMITS_A_DAY, "main", builds)
        for name, memories in self.memories.items():
            self.memories[name] = learn_from(memories, name, measurements, comparison, context)
        self.last_phone, self.last_blocks = phone, measurements.after
        return job, comparison

    def harmless(self) -> dict[str, float]:
        moves = (self.random.random(20) < 0.05) * self.random.normal(0, 0.02, 20)
        return dict(zip(SCENARIOS, np.exp(moves), strict=True))


def reference(job: Job) -> list[str]:
    """Returns its red scenarios."""
    red = SCENARIOS
    for _ in range(2):
        if red:
            before, after = (np.median(job.install_and_measure(s, red, 3, 9), 1) for s in Side)
            red = [name for name, ratio in zip(red, after / before, strict=True) if ratio > 1.10]
    return red


def count_harmless(branch: Branch, judged: Noise, tally: Counter) -> None:
    changes = branch.harmless()
    if judged is branch.noise:
        job, comparison = branch.merge(changes)
    else:
        job, phone = branch.job(judged, changes)
        comparison = branch.run(job, phone)[1]
        branch.merge(changes)
    usual = branch.job(judged, changes)[0]
    tally.update({"harmless": 1, "reference red": bool(reference(usual)), comparison.verdict: 1})
    for price in INSTALL_PRICES:
        tally["cost", price] += job.iterations + price * job.installs
        tally["reference cost", price] += usual.iterations + price * usual.installs


def count_slow(branch: Branch, judged: Noise, tally: Counter) -> None:
    def outcome(name: str, ratio: float):
        measurements, comparison = branch.run(*branch.job(judged, HARMLESS | {name: ratio}))
        row = next(row for row in comparison.metrics if row.scenario == name)
        return measurements.only({name}), row

    name = SCENARIOS[tally["slow"] % len(SCENARIOS)]
    measurements, row = outcome(name, SLOWDOWN)
    # What the series set out to resolve, before this job's rounds had any say in it.
    first = Measurements(
        before=measurements.before[:1] or measurements.stored,
        after=measurements.after[:1],
        baselines=measurements.baselines,
    )
    resolves = math.exp(next(judge(first, Policy())).finding.resolves)
    is_widened = resolves > SLOWDOWN + 1e-6
    is_green = row.verdict in PASSES
    tally.update({"slow": 1, "red": row.is_red, "green": is_green, "widened": is_widened})
    tally["understated"] += is_green and row.detectable_pct < 100 * (SLOWDOWN - 1)
    tally["resolved"] += (outcome(name, resolves)[1] if is_widened else row).is_red
    tally["reference caught"] += name in reference(
        branch.job(judged, HARMLESS | {name: SLOWDOWN})[0]
    )


def row(name: str, noise: Noise, options: argparse.Namespace) -> str:
    random, tally = np.random.default_rng(options.seed), Counter()
    while tally["harmless"] < options.commits:
        learned = judged = noise
        if noise.forks is not None:
            forks = random.permutation(noise.forks)[: len(SCENARIOS), random.permutation(10)]
            learned, judged = (replace(noise, forks=half) for half in np.split(forks, 2, axis=1))
        branch = Branch(learned, options, random)
        for _ in range(0 if options.no_history else UNCOUNTED):
            branch.merge(branch.harmless())
        for number in range(min(CHAIN // (1 if noise.forks is None else 3), options.commits)):
            if options.steps and number % 4 == 0:
                stepped = SCENARIOS[tally["slow"] % len(SCENARIOS)]
                branch.merge(HARMLESS | {stepped: math.exp(random.normal(0, 0.1))})
            if number % 2 == 0:
                count_slow(branch, judged, tally)
            count_harmless(branch, judged, tally)

    def share(key: object, of: str) -> str:
        return f"{100 * tally[key] / tally[of]:.{2 if of == 'harmless' else 1}f}"

    costs = (tally["cost", it] / tally["reference cost", it] for it in INSTALL_PRICES)
    cells = [
        f"{share(Verdict.REGRESSED, 'harmless')} ({share('reference red', 'harmless')})",
        share(Verdict.INCONCLUSIVE, "harmless"),
        f"{share('red', 'slow')} ({share('reference caught', 'slow')})",
        *(share(key, "slow") for key in ("green", "widened", "resolved", "understated")),
        " / ".join(f"{cost:.2f}" for cost in costs),
    ]
    return f"| {name} | {' | '.join(cells)} |"


def all_models() -> dict[str, Noise]:
    models = models_with_corpus()
    path = Path(os.environ.get("PACEGATE_CORPUS", ""), "noise/jmh-forks.json.gz")
    if path.exists():
        forks = np.log([it["forks"] for it in json.loads(gzip.decompress(path.read_bytes()))])
        models[JMH] = Noise(0.0, install_sd=0.0, forks=forks)
    return models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="by default, every kind of noise")
    parser.add_argument("--commits", type=int, default=3000, help="harmless commits for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--phones", type=int, default=1, help="each job takes one at random")
    parser.add_argument("--no-history", action="store_true", help="remember nothing, as `run` does")
    parser.add_argument(
        "--steps", action="store_true", help="put a real change just before half of the slowdowns"
    )
    options = parser.parse_args()
    models = {k: it for k, it in all_models().items() if k in (options.models or [k])}
    print("In percent, with the reference's in brackets. Phone time: an install at 6 / at 30.\n")
    print(
        "| Noise | Harmless red | No verdict | +15% red | Green | Series widened "
        f"| Resolvable red | Understated | Phone time |\n{'|---' * 9}|"
    )
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(row, options=options), models, models.values()):
            print(line, flush=True)


if __name__ == "__main__":
    main()
