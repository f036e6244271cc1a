import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats.gate.round_plans import next_round
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Baseline, Measurements


def follow(scenarios, measure, policy=None, stored=()):
    """The plans that an agent would be given, and the verdict that it would reach."""
    policy, measurements, plans = policy or Policy(), Measurements(stored=stored), []
    while plan := next_round(scenarios, measurements, policy):
        plans.append(plan)
        assert len(plans) <= 13
        for side in plan.sides:
            for scenario in plan.scenarios:
                measurements = measurements.adding(side, tuple(measure(scenario, side, plan)))
    return plans, compare(measurements, policy)


@pytest.fixture
def phone(block, around):
    def with_ratios(**ratios):
        def measure(scenario, side, plan):
            level = 100 * (ratios[scenario] if side == "after" else 1)
            return [block(around(level, plan.iterations), plan.number, scenario)]

        return measure

    return with_ratios


def test_only_open_scenarios_go_on_and_the_order_alternates(phone):
    plans, comparison = follow(["same", "slow"], phone(same=1, slow=1.3))
    assert [(p.number, p.sides[0], p.iterations, p.scenarios) for p in plans] == [
        (1, "before", 5, ("same", "slow")),
        (2, "after", 10, ("slow",)),
        (3, "before", 10, ("slow",)),
    ]
    assert [metric.verdict for metric in comparison.metrics] == ["regressed", "unchanged"]


def test_a_gain_is_confirmed_as_a_regression_is(phone):
    plans, comparison = follow(["fast"], phone(fast=0.7))
    assert (len(plans), comparison.verdict) == (3, "improved")


def test_a_change_at_the_threshold_uses_up_the_rounds(block):
    def measure(scenario, side, plan):
        return [block([v * (1.099 if side == "after" else 1) for v in (99, 100, 101)], plan.number)]

    plans, comparison = follow(["open"], measure)
    assert (len(plans), comparison.verdict) == (10, "inconclusive")


def test_screening_passes_what_is_clearly_harmless_and_sends_the_rest_to_rounds(
    phone, block, around
):
    stored = [block(around(100, 5), 0, name) for name in ("same", "slow", "elsewhere")]
    plans, comparison = follow(
        ["same", "slow", "new"], phone(same=1, slow=1.3, new=1), stored=stored
    )
    assert (plans[0].number, plans[0].sides) == (0, ("after",))
    assert [plan.scenarios for plan in plans[:2]] == [("same", "slow"), ("slow", "new")]
    sentences = {metric.scenario: metric.sentence for metric in comparison.metrics}
    assert sentences.keys() == {"same", "slow", "new"}
    assert "5 stored" in sentences["same"]


def test_a_stale_stored_block_costs_a_round_and_no_more(phone, block, around):
    plans, comparison = follow(["open"], phone(open=1), stored=[block(around(70, 5))])
    assert (len(plans), comparison.verdict) == (2, "unchanged")


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [((1.0,), "unchanged"), ((1.3, 1.3), "regressed"), ((1.3, 1.0), "unchanged")],
)
def test_the_median_rule_reruns_a_red_once_and_never_screens(block, around, ratios, verdict):
    def measure(scenario, side, plan):
        level = 100 * (ratios[plan.number - 1] if side == "after" else 1)
        return [block(around(level, plan.iterations), plan.number)]

    plans, comparison = follow(["open"], measure, Policy(rule="median"), [block(around(100))])
    assert [(plan.warmups["open"], plan.iterations) for plan in plans] == [(3, 9)] * len(ratios)
    assert comparison.verdict == verdict


def test_an_explaining_metric_keeps_no_round_going(block, around):
    def measure(scenario, side, plan):
        memory = around(200 if side == "after" else 100)
        return [block(around(100)), block(memory, metric="memory", explains=True)]

    plans, comparison = follow(["open"], measure)
    assert (len(plans), comparison.verdict) == (1, "unchanged")


def test_five_values_are_not_enough_to_call_a_scenario_too_noisy(block, around):
    def measure(scenario, side, plan):
        if (side, plan.number) == ("before", 1):
            return [block([100, 101, 99, 100, 145])]
        return [block(around(130 if side == "after" else 100, plan.iterations), plan.number)]

    assert follow(["open"], measure)[1].verdict == "regressed"


def test_a_scenario_that_yields_nothing_is_not_asked_for_again(phone):
    measure = phone(slow=1.3)
    plans, _ = follow(["mute", "slow"], lambda s, *rest: measure(s, *rest) if s == "slow" else [])
    assert [plan.scenarios for plan in plans[1:]] == [("slow",)] * 2


def test_there_is_nothing_to_plan_without_scenarios():
    assert next_round([], Measurements(), Policy()) is None


@given(st.data(), st.sampled_from(["rounds", "median"]), st.booleans())
def test_planning_ends_whatever_the_blocks_hold(block, data, rule, screens):
    def measure(scenario, side, plan):
        values = data.draw(st.lists(st.sampled_from([0, 99, 100, 101, 130]), max_size=4))
        metric = data.draw(st.sampled_from(["duration", "frameCount"]))
        return [block(values, plan.number, scenario, metric)]

    stored = [block([100] * 5, scenario="a")] if screens else []
    plans, _ = follow(["a", "b"], measure, Policy(rule=rule), stored)
    numbers = [plan.number for plan in plans if plan.fresh_install]
    assert numbers == sorted(set(numbers))


def test_screening_goes_on_in_steps_on_one_install_while_it_could_pass(block):
    def measure(scenario, side, plan):
        return [block([97, 103, 108, 114] * (plan.iterations // 4), plan.number)]

    known = Baseline(
        scenario="open",
        metric="duration",
        iteration_sd=0.07,
        install_sd=0.015,
        warmups=1,
        level=101,
    )
    measurements = Measurements(stored=[block([100, 102, 98])], baselines=[known])
    steps = []
    while plan := next_round(["open"], measurements, Policy()):
        steps.append((plan.number, plan.iterations, plan.fresh_install))
        measurements = measurements.adding(plan.sides[0], tuple(measure("open", "after", plan)))
    assert steps == [(0, 4, True), (0, 4, False)]
