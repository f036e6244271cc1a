"""How often the 95% interval holds the true change, in runs of a size fixed beforehand.

The baseline is Welch's interval on the logarithms, which takes iterations to be independent.

The target is 93 to 99%. One round cannot tell a phone that warms up from a slower build, and fewer
than three cannot show how much installs differ, so those runs miss it. The interval takes no
account of stopping early.
"""

import argparse

import numpy as np
from noise_models import Job, Noise, blocks, models_with_corpus
from scipy import stats

from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Side

TRUE_PCT = 5.0
SCENARIOS = [f"scenario_{number}" for number in range(20)]
SIZES = ((10,), (5, 10), (5, 10, 10), (5, 10, 10, 10, 10, 10))


def fixed_run(noise: Noise, sizes: tuple[int, ...], random: np.random.Generator) -> Measurements:
    job = Job(noise, dict.fromkeys(SCENARIOS, 1 + TRUE_PCT / 100), random)
    measurements = Measurements()
    for number, iterations in enumerate(sizes, 1):
        for side in Side if number % 2 else reversed(Side):
            rows = job.install_and_measure(side, SCENARIOS, 3, iterations)
            measurements = measurements.adding(side, blocks(SCENARIOS, rows, number))
    return measurements


def welch_intervals(measurements: Measurements) -> np.ndarray:
    before, after = (
        np.log(
            [
                [value for b in measurements.of(side) if b.scenario == name for value in b.values]
                for name in SCENARIOS
            ]
        )
        for side in Side
    )
    ends = stats.ttest_ind(after, before, axis=1, equal_var=False).confidence_interval()
    return 100 * np.expm1(np.transpose(ends))


def coverage(noise: Noise, sizes: tuple[int, ...], runs: int) -> str:
    random = np.random.default_rng(1)
    welch, ours = [], []
    for _ in range(runs // len(SCENARIOS)):
        measurements = fixed_run(noise, sizes, random)
        welch.extend(welch_intervals(measurements))
        ours.extend(metric.interval_pct for metric in compare(measurements, Policy()).metrics)
    shares = (np.mean([low <= TRUE_PCT <= high for low, high in ends]) for ends in (welch, ours))
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    runs = parser.parse_args().runs
    print(f"Coverage in %, of {runs} runs. Each cell: Welch / Pacegate.\n")
    print("| Noise | " + " | ".join(f"Rounds: {len(sizes)}" for sizes in SIZES) + " |")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, noise in models_with_corpus().items():
        cells = (coverage(noise, sizes, runs) for sizes in SIZES)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
