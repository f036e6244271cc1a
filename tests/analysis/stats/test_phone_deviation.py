import math

import numpy as np
import pytest

from analysis.stats.phone_deviation import WorkTiming, phone_deviations, work_timing


def attempt(phone, slowness, *builds):
    return phone, [WorkTiming(f"build {n}", math.log(100 * n * slowness), -3, 2) for n in builds]


def test_a_chain_of_commits_connects_phones_that_never_shared_a_build():
    slowness = [1, 1, 1.08, 1, 1]
    found = phone_deviations([attempt(n % 5, slowness[n % 5], n + 1, n + 2) for n in range(20)])
    assert [found[n].level_pct for n in range(5)] == pytest.approx([0, 0, 8, 0, 0], abs=0.1)
    assert (found[2].blocks, found[2].attempts, found[2].phones) == (16, 4, 5)


def test_work_that_one_phone_did_alone_says_nothing():
    shared = [attempt(0, 1, 1), attempt(1, 1, 1), attempt(2, 1.3, 1)]
    alone = [attempt(2, 1, n) for n in (2, 2, 3, 4)] + [attempt(3, 9, 5)]
    assert phone_deviations(shared + alone) == phone_deviations(shared)
    assert phone_deviations(alone) == {}


def test_a_phone_that_repeats_a_build_is_not_its_own_yardstick():
    found = phone_deviations([attempt(0, 1, 1), attempt(1, 1, 1), *[attempt(2, 1.2, 1)] * 9])
    assert [round(found[n].level_pct) for n in range(3)] == [0, 0, 20]


def test_groups_with_no_work_in_common_are_each_their_own_yardstick():
    found = phone_deviations(
        [attempt(n, 1, 1) for n in range(3)] + [attempt(n, 2, 2) for n in (3, 4)]
    )
    assert {n: (round(it.level_pct, 6), it.phones) for n, it in found.items()} == {
        **dict.fromkeys((0, 1, 2), (0, 3)),
        **dict.fromkeys((3, 4), (0, 2)),
    }


@pytest.mark.parametrize("iterations", [3, 5, 30])
def test_the_spread_does_not_depend_on_the_length_of_a_block(iterations):
    blocks = np.random.default_rng(1).lognormal(5, 0.05, (1000, iterations)).tolist()
    spreads = [work_timing("work", [block]).spread for block in blocks]
    assert math.exp(np.mean(spreads)) == pytest.approx(0.05, rel=0.06)


def test_values_without_a_logarithm_or_a_spread_give_no_pace():
    assert work_timing("work", [[0, 1, 2], [-1, 1, 2], [7, 7, 7], [1, 2]]) is None
