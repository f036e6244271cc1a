from hypothesis import given
from hypothesis import strategies as st

from scheduler.dispatch.policy.shard_plan import FIXED_COST_S, share_out

EIGHT = range(8)


def alike(count, seconds):
    return {f"s{number}": seconds for number in range(count)}


def sizes(shares):
    return [len(names) for names in shares.values()]


def test_the_longest_scenario_gets_a_phone_to_itself_and_no_phone_is_taken_in_vain():
    durations = {"a": 200, "long": 900, "b": 300, "c": 200}
    assert share_out(durations, EIGHT, {}, 0) == {0: ["long"], 1: ["a", "b", "c"]}


def test_a_short_job_is_not_worth_a_second_phone():
    assert sizes(share_out(alike(8, FIXED_COST_S / 5), EIGHT, {}, 0)) == [8]


def test_other_work_that_waits_gets_its_share_of_the_free_phones():
    phones = [len(share_out(alike(40, 300), EIGHT, {}, others)) for others in (0, 1, 3, 8)]
    assert phones == [8, 4, 2, 1]


def test_while_other_work_waits_a_shard_must_be_worth_more():
    job = alike(4, FIXED_COST_S)
    assert [len(share_out(job, EIGHT, {}, others)) for others in (0, 1)] == [4, 1]


def test_a_scenario_goes_to_the_phone_that_has_its_stored_before():
    stored = {0: {"s2", "s3"}, 1: {"s0", "s1"}}
    assert share_out(alike(4, 300), [0, 1], stored, 0) == {0: ["s2", "s3"], 1: ["s0", "s1"]}


@given(st.lists(st.integers(100, 2000), min_size=1, max_size=30), st.integers(1, 9))
def test_each_scenario_is_in_one_share_and_none_is_far_longer_than_it_must_be(seconds, phones):
    durations = {f"s{number}": it for number, it in enumerate(seconds)}
    shares = share_out(durations, range(phones), {}, 0).values()
    assert sorted(name for share in shares for name in share) == sorted(durations)
    longest = max(sum(durations[name] for name in share) for share in shares)
    assert longest <= sum(seconds) / phones + max(seconds)
