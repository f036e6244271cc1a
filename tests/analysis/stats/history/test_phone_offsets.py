import random

import pytest

from analysis.stats.history.phone_offsets import (
    CommitResult,
    changes_by_commits,
    without_phone_offsets,
)
from analysis.stats.policy import Direction

SPEEDS = {"A": 1.0, "B": 1.2, "C": 0.9}


def found(levels, phones, seed=0, suites=None):
    noise = random.Random(seed)

    def measure(level, phone):
        return level * SPEEDS[phone] * noise.lognormvariate(0, 0.015)

    readings = [
        CommitResult(
            commit=str(at),
            value=measure(level, phone),
            before=measure(levels[max(at - 1, 0)], phone),
            base=str(at - 1),
            setup=phone,
            suite=suites[at] if suites else "",
        )
        for at, (level, phone) in enumerate(zip(levels, phones, strict=True))
    ]
    return [(c.kind, int(c.commit)) for c in changes_by_commits(readings, Direction.LOWER)]


ROTAS = {
    "replaced": "A" * 20 + "B" * 20,
    "in turns": "AB" * 20,
    "in spells": "".join(phone * 5 for phone in "ABCABCAB"),
}


@pytest.mark.parametrize("rota", ROTAS)
def test_the_offset_between_phones_is_blamed_on_no_commit(rota):
    assert sum(bool(found([200] * 40, ROTAS[rota], seed)) for seed in range(30)) <= 1


@pytest.mark.parametrize("rota", ROTAS)
def test_a_step_is_found_even_where_the_phone_changes(rota):
    assert found([200] * 20 + [230] * 20, ROTAS[rota]) == [("step", 20)]


def test_creep_is_found_across_phones():
    levels = [200 * 1.02 ** min(max(at - 15, 0), 10) for at in range(40)]
    assert [kind for kind, _ in found(levels, ROTAS["in turns"])] == ["creep"]


def test_a_change_of_suite_is_blamed_on_no_commit():
    assert found([200] * 20 + [300] * 20, ROTAS["in turns"], suites="x" * 20 + "y" * 20) == []


def test_zero_and_negative_values_are_levelled_by_differences():
    values = [-2] * 10 + [3] * 10
    readings = [CommitResult(str(at), v, v, setup="AB"[at // 10]) for at, v in enumerate(values)]
    assert changes_by_commits(readings, Direction.LOWER) == []


def test_levels_do_not_jump_when_another_phone_becomes_the_busiest():
    def level(rota):
        values = [200 * SPEEDS[phone] for phone in rota]
        return without_phone_offsets(
            [CommitResult("", v, v, setup=p) for v, p in zip(values, rota, strict=True)]
        )[0]

    assert level("A" * 10 + "B" * 9) == pytest.approx(level("A" * 10 + "B" * 11), rel=0.02)
