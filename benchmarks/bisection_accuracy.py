"""How often bisection names the one +20% culprit among 64 commits, and in how many comparisons.

The baseline halves the range on each verdict of the same rule, as `git bisect run` would, and
confirms nothing. The red comparison of the two ends, which starts a bisection, is not counted.

The target, on typical noise, is 98% right in at most 8 comparisons.
"""

import argparse

import numpy as np
from noise_models import Job, Noise, admitting, models_with_corpus

from analysis.stats.bisection import CommitPair, PairOutcome, next_step
from analysis.stats.comparison import Verdict
from analysis.stats.gate.verdicts import compare

COMMITS = [str(number) for number in range(65)]
POLICY = admitting(["scenario"])
SLOWDOWN = 1.20


class Branch:
    """A good commit and 64 more, of which one is the culprit."""

    def __init__(self, noise: Noise, random: np.random.Generator) -> None:
        self.noise, self.random = noise, random
        self.culprit = int(random.integers(1, len(COMMITS)))

    def measure(self, before: str, after: str) -> PairOutcome:
        ratio = SLOWDOWN if int(before) < self.culprit <= int(after) else 1.0
        job = Job(self.noise, {"scenario": ratio}, self.random)
        metric = compare(job.follow_plan(POLICY), POLICY).metrics[0]
        return PairOutcome(
            before=before, after=after, verdict=metric.verdict, change_pct=metric.change_pct
        )


def halving(branch: Branch) -> tuple[bool, bool, int]:
    """Whether it named the culprit, whether it named another commit, and its comparisons."""
    good, bad, comparisons = 0, len(COMMITS) - 1, 0
    while bad - good > 1:
        middle, comparisons = (good + bad) // 2, comparisons + 1
        red = branch.measure(COMMITS[0], COMMITS[middle]).verdict is Verdict.REGRESSED
        good, bad = (good, middle) if red else (middle, bad)
    return bad == branch.culprit, bad != branch.culprit, comparisons


def product(branch: Branch) -> tuple[bool, bool, int]:
    while (trigger := branch.measure(COMMITS[0], COMMITS[-1])).verdict is not Verdict.REGRESSED:
        pass
    outcomes = [trigger]
    while isinstance(step := next_step(COMMITS, COMMITS, outcomes), CommitPair):
        outcomes.append(branch.measure(step.before, step.after))
    right = step.suspects == (str(branch.culprit),)
    return step.kind == "culprit" and right, step.kind == "culprit" and not right, len(outcomes) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print(f"{runs} bisections a row. Each cell: plain halving / Pacegate.\n")
    print("| Noise | Right, % | Wrong commit named, % | Comparisons |\n|---|---|---|---|")
    for name, noise in models_with_corpus().items():
        random = np.random.default_rng(1)
        branches = [Branch(noise, random) for _ in range(runs)]
        plain, ours = (
            np.mean([bisect(branch) for branch in branches], axis=0) * (100, 100, 1)
            for bisect in (halving, product)
        )
        cells = (f"{a:.1f} / {b:.1f}" for a, b in zip(plain, ours, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
