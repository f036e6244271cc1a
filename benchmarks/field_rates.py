"""How often the field comparison is right, beside pooled percentiles.

    PYTHONPATH=. .venv/bin/python benchmarks/field_rates.py [--runs 500] [--rollouts 200]

Each run draws a new market (see field_models.py) and 20,000 samples a side, and compares them
through the product's sketches at a 10% threshold. The baseline pools each side, and is red if p50,
p90 or p99 rose by 10%. A rollout grows both sides to that size in 100 looks, with installs that
come back, and counts if any look was red.
"""

import argparse
from collections import Counter

import numpy as np

from analysis.field.comparison import compare_field
from analysis.field.sides import side_of
from benchmarks.field_models import Market

SAMPLES = 20_000
LOOKS = 100


def slow_tail(market):
    draw = market.draw(SAMPLES)
    return draw.slower(np.where(draw.values > np.quantile(draw.values, 0.9), 1.5, 1))


def slow_tail_of_each_phone(market):
    draw = market.draw(SAMPLES)
    own = draw.values / market.slowness[draw.models]
    return draw.slower(np.where(own > np.quantile(own, 0.9), 1.5, 1))


def slow_low_end(market):
    draw = market.draw(SAMPLES)
    return draw.slower(np.where(market.slowness[draw.models] > 3, 1.25, 1))


CASES = {
    "nothing changes": lambda market: market.draw(SAMPLES),
    "only the mix changes": lambda market: market.draw(SAMPLES, tilt=1),
    "15% slower, and a faster mix": lambda market: market.draw(SAMPLES, tilt=-1).slower(1.15),
    "the slowest tenth 50% slower": slow_tail,
    "each phone's slowest tenth 50% slower": slow_tail_of_each_phone,
    "the slowest third of models 25% slower": slow_low_end,
}


def pooled_is_red(before, after):
    shares = [0.5, 0.9, 0.99]
    return bool((np.quantile(after, shares) / np.quantile(before, shares) >= 1.1).any())


def rollout(market):
    """Returns whether the product, and the baseline, were ever red."""
    draws = market.draw(SAMPLES), market.draw(SAMPLES)
    samples = [draw.samples() for draw in draws]
    sides, step = ({}, {}), SAMPLES // LOOKS
    ours = baseline = False
    for end in range(step, SAMPLES + 1, step):
        for side, all_samples in zip(sides, samples, strict=True):
            for series, strata in side_of(all_samples[end - step : end]).items():
                for stratum, sketch in strata.items():
                    if (held := side.setdefault(series, {}).setdefault(stratum, sketch)) != sketch:
                        held.merge(sketch)
        ours = ours or compare_field(*sides).verdict == "regressed"
        baseline = baseline or pooled_is_red(*(draw.values[:end] for draw in draws))
    return ours, baseline


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--rollouts", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    counts = {name: Counter() for name in CASES}
    for seed in range(options.seed, options.seed + options.runs):
        market = Market(seed)
        before = market.draw(SAMPLES)
        side = side_of(before.samples())
        for name, case in CASES.items():
            after = case(market)
            counts[name][compare_field(side, side_of(after.samples())).verdict] += 1
            counts[name]["pooled"] += pooled_is_red(before.values, after.values)
    print(f"{'':42} {'red':>7} {'no verdict':>11} {'pooled red':>11}")
    for name, count in counts.items():
        shares = (
            count[it] / max(options.runs, 1) for it in ("regressed", "inconclusive", "pooled")
        )
        print("{:42} {:7.1%} {:11.1%} {:11.1%}".format(name, *shares), flush=True)
    if options.rollouts:
        seeds = range(options.seed, options.seed + options.rollouts)
        ours, baseline = np.mean([rollout(Market(seed)) for seed in seeds], axis=0)
        print(
            f"{f'nothing changes, looked at {LOOKS} times':42} {ours:7.1%} {'':11} {baseline:11.1%}"
        )


if __name__ == "__main__":
    main()
