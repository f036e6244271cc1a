"""How the time of a comparison grows with its metrics, and its memory with its samples.

The baseline for time is 1,000 metrics: ten times as many should take ten times as long. The
baseline for memory is the table of all differences that the estimator is defined by.
"""

import time
import tracemalloc

import numpy as np
from noise_models import blocks

from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements

REPEATS = 5
LARGE_SIDE = 100_000


def measurements_of(metrics: int, samples: int) -> Measurements:
    names = [f"scenario_{number}" for number in range(metrics)]
    before, after = np.random.default_rng(1).lognormal(6, 0.05, (2, metrics, samples))
    return Measurements(before=blocks(names, before, 1), after=blocks(names, after, 1))


def cpu_s(measurements: Measurements) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        compare(measurements, Policy())
        times.append(time.process_time() - started)
    return float(np.median(times))


def main() -> None:
    small_s, large_s = (cpu_s(measurements_of(metrics, 10)) for metrics in (1000, 10_000))
    print(f"1,000 metrics: {small_s:.3f} s of CPU, the median of {REPEATS}")
    print(f"10,000 metrics: {large_s:.3f} s, {large_s / small_s:.1f} times as long")
    large = measurements_of(1, LARGE_SIDE)
    elapsed_s = cpu_s(large)
    tracemalloc.start()
    compare(large, Policy())
    peak_mb, table_mb = tracemalloc.get_traced_memory()[1] / 1e6, 8 * LARGE_SIDE**2 / 1e6
    print(
        f"{LARGE_SIDE:,} samples a side: {elapsed_s:.2f} s and {peak_mb:.0f} MB, "
        f"where all differences would take {table_mb:,.0f} MB"
    )


if __name__ == "__main__":
    main()
