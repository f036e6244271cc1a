"""Builds blocks of samples tersely."""

import random

import pytest

from analysis.stats.samples import Samples


@pytest.fixture(scope="session")
def block():
    def make(values, round=1, scenario="open", metric="duration", unit="ms", **fields):
        return Samples(
            scenario=scenario, metric=metric, unit=unit, values=values, round=round, **fields
        )

    return make


@pytest.fixture
def around():
    """`around(100, 10)` is ten seeded values near 100."""
    source = random.Random(1)

    def draw(level, count=10, cov=0.02):
        return [level * source.lognormvariate(0, cov) for _ in range(count)]

    return draw
