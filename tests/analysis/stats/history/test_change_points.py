import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats.history.change_points import CommitValue, changes_in_history, find_changes
from analysis.stats.policy import Direction
from analysis.stats.samples import SampleHistory, Samples


def changes_of(values, direction=Direction.LOWER):
    return find_changes([CommitValue(str(at), value) for at, value in enumerate(values)], direction)


def with_the_newest(values, metric="duration"):
    blocks = [Samples(scenario="a", metric=metric, values=(value,)) for value in values]
    return changes_in_history(
        SampleHistory(blocks=[(str(at), it) for at, it in enumerate(blocks)])
    ).changes


def outline(values):
    return [(change.kind, int(change.commit)) for change in changes_of(values)]


@pytest.fixture
def noisy(around):
    return lambda levels, cov=0.01: [around(level, 1, cov)[0] for level in levels]


@pytest.mark.parametrize("cov", [0, 0.01, 0.03])
def test_one_jump_is_a_step_at_its_commit(noisy, cov):
    (change,) = changes_of(noisy([100] * 30 + [120] * 20, cov))
    assert (change.kind, change.commit, change.worse) == ("step", "30", True)
    assert change.change_pct == pytest.approx(20, abs=3)


@pytest.mark.parametrize("cov", [0, 0.001, 0.01])
@pytest.mark.parametrize("flat", [0, 5, 100])
def test_ten_commits_of_two_percent_are_creep(noisy, flat, cov):
    levels = [100 * 1.02 ** min(max(at - flat, 0), 10) for at in range(2 * flat + 11)]
    (change,) = changes_of(noisy(levels, cov))
    assert change.kind == "creep"
    assert change.change_pct == pytest.approx(21.9, abs=3)
    assert int(change.commit) == pytest.approx(flat + 1, abs=1)


def test_small_stairs_far_apart_are_creep_too():
    assert outline([100 * 1.02 ** (at // 10) for at in range(100)]) == [("creep", 10)]


def test_a_step_after_creep_is_told_apart_from_it(noisy):
    levels = [100] * 20 + list(range(102, 122, 2)) + [120] * 15 + [150] * 15
    creep, step = outline(noisy(levels, 0.005))
    assert (creep[0], step) == ("creep", ("step", 45))


def test_a_regression_that_is_soon_reverted_is_two_steps(noisy):
    levels = [100] * 300 + [120] * 4 + [100] * 300
    assert outline(noisy(levels)) == [("step", 300), ("step", 304)]


@pytest.mark.parametrize("strays", [(0,), (10,), (10, 11), (5, 20, 33), (39,)])
def test_outliers_are_no_change(noisy, strays):
    assert outline(noisy([300 if at in strays else 100 for at in range(40)])) == []


@pytest.mark.parametrize("commits", [4, 12, 200])
@pytest.mark.parametrize("cov", [0, 0.01, 0.05])
def test_a_large_step_at_the_newest_commit_is_found_and_not_yet_confirmed(noisy, commits, cov):
    (change,) = with_the_newest(noisy([400] * commits + [1200], cov))
    assert (change.commit, change.worse, change.confirmed) == (str(commits), True, False)
    assert change.change_pct == pytest.approx(200, rel=0.25)


@pytest.mark.parametrize("earlier", [[100] * 10 + [200] * 10, [*range(100, 200, 5)], [0] * 9])
def test_earlier_changes_do_not_hide_a_step_at_the_newest_commit(earlier):
    change = max(with_the_newest([*earlier, 600]), key=lambda it: int(it.commit))
    assert (change.commit, change.after) == (str(len(earlier)), 600)


def test_one_commit_shows_neither_a_gain_nor_a_small_change():
    assert with_the_newest([60] * 20 + [20]) == with_the_newest([60] * 20 + [65]) == ()
    assert with_the_newest([60] * 20 + [20], "fps")[0].worse


def test_a_jump_counts_once_a_second_commit_shows_it(noisy):
    assert outline(noisy([100] * 20 + [130] * 2)) == [("step", 20)]


def test_flat_noise_is_quiet_at_the_newest_commit_too(around):
    assert sum(bool(with_the_newest(around(100, 13, 0.05))) for _ in range(200)) <= 2


def test_flat_noise_is_quiet(around):
    assert sum(bool(outline(around(100, 200, 0.05))) for _ in range(200)) <= 2


@pytest.mark.parametrize(
    ("direction", "worse"), [("higher", True), ("lower", False), ("none", False)]
)
def test_the_direction_says_whether_a_fall_is_worse(direction, worse):
    (change,) = changes_of([60] * 10 + [45] * 10, Direction(direction))
    assert change.worse is worse


@pytest.mark.parametrize(
    ("before", "after", "change_pct"), [(0, 3, None), (-8, -4, 50), (-2, 2, 200)]
)
def test_zero_and_negative_values_have_steps(before, after, change_pct):
    (change,) = changes_of([before] * 13 + [after] * 10)
    assert (change.commit, change.worse) == ("13", True)
    assert change.change_pct == pytest.approx(change_pct)


def test_a_change_of_phone_is_not_blamed_on_a_commit(noisy):
    values = noisy([100] * 20 + [150] * 20 + [180] * 20)
    points = [CommitValue(str(at), v, "old" if at < 20 else "new") for at, v in enumerate(values)]
    assert [change.commit for change in find_changes(points, Direction.LOWER)] == ["40"]


@given(st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 9))))
def test_any_finite_series_gives_finite_changes_in_order(runs):
    changes = changes_of([value for value, length in runs for _ in range(length)])
    json.dumps([change.model_dump() for change in changes], allow_nan=False)
    places = [int(change.commit) for change in changes]
    assert places == sorted(set(places))
