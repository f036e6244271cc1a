import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.formats.samples.reader import read_samples
from analysis.stats.comparison import Conditions, Failure
from analysis.stats.gate.verdicts import compare, confirm, identical_sides
from analysis.stats.policy import Limits, Policy
from analysis.stats.samples import Measurements

NOISY = [60, 140, 100, 70, 130, 90, 110, 65, 135, 100]


@pytest.fixture(scope="session")
def judged(block):
    def judge(before, after, policy=None, failures=(), conditions=(), **fields):
        sides = Measurements(before=[block(before, **fields)], after=[block(after, **fields)])
        return compare(sides, policy or Policy(), failures=failures, conditions=conditions)

    return judge


@pytest.fixture
def moved(block, around):
    """A comparison of scenarios that each moved by their own ratio."""

    def judge(**ratios):
        before = [block(around(100), scenario=name) for name in ratios]
        after = [block(around(100 * ratio), scenario=name) for name, ratio in ratios.items()]
        return compare(Measurements(before=before, after=after), Policy())

    return judge


@pytest.mark.parametrize(
    ("ratio", "verdict", "words"),
    [
        (1.25, "regressed", "25.0% slower, beyond the threshold of 10%"),
        (0.75, "improved", "25.0% faster, beyond the threshold of 10%"),
        (1.07, "unchanged", "7.0% slower, within the threshold of 10%"),
        (1.01, "unchanged", "No clear change"),
        (1.098, "inconclusive", "Cannot tell"),
    ],
)
def test_the_sentence_says_how_much_how_sure_and_on_what(judged, around, ratio, verdict, words):
    before = around(100)
    comparison = judged(before, [value * ratio for value in before])
    (metric,) = comparison.metrics
    assert comparison.verdict == metric.verdict == verdict
    assert metric.sentence.startswith(words)
    assert "95% interval" in metric.sentence
    assert "10 iterations a side on one install" in comparison.sentence
    assert metric.interval_pct[0] < 100 * (ratio - 1) < metric.interval_pct[1]


@pytest.mark.parametrize(("threshold", "verdict"), [(5, "regressed"), (10, "unchanged")])
def test_a_real_seven_percent_slowdown_is_judged_by_the_threshold(corpus, threshold, verdict):
    paths = (corpus / f"benchmark/pixel4a-startup-{side}.json" for side in ("before", "after"))
    before, after = (read_samples(path.read_bytes(), path.name).samples for path in paths)
    comparison = compare(Measurements(before=before, after=after), Policy(threshold_pct=threshold))
    assert comparison.verdict == verdict
    assert comparison.metrics[0].change_pct == pytest.approx(7, abs=0.5)


@pytest.mark.parametrize(
    ("before", "after", "verdict", "change_pct"),
    [
        ([0] * 5, [0] * 5, "unchanged", 0),
        ([7] * 5, [7] * 5, "unchanged", 0),
        ([100] * 5, [110] * 5, "unchanged", 10),
        ([100] * 5, [111] * 5, "regressed", 11),
        ([0] * 5, [3] * 5, "regressed", None),
        ([3] * 5, [0] * 5, "inconclusive", -100),
        ([-8, -8.2, -7.8, -8.1, -7.9], [-4, -4.2, -3.8, -4.1, -3.9], "regressed", 50),
        ([-8, -8.2, -7.8, -8.1, -7.9], [-8, -8.2, -7.8], "unchanged", 0),
    ],
)
def test_zero_negative_and_constant_values_are_judged(judged, before, after, verdict, change_pct):
    comparison = judged(before, after)
    assert comparison.verdict == verdict
    assert comparison.metrics[0].change_pct == pytest.approx(change_pct)


def test_a_change_below_min_change_never_counts(judged, around):
    before, after = around(0.1), around(0.2)
    assert judged(before, after).verdict == "regressed"
    lenient = judged(before, after, Policy(min_change=0.5))
    assert lenient.verdict == "unchanged"
    assert "minimum change of 0.5 ms" in lenient.sentence


def test_a_fall_in_fps_regresses_unless_the_policy_turns_it_round(judged, around):
    before, after = around(60), around(45)
    assert judged(before, after, metric="fps", unit="").verdict == "regressed"
    policy = Policy(metrics={"open": {"fps": Limits(direction="lower")}})
    assert judged(before, after, policy, metric="fps", unit="").verdict == "improved"


def test_a_frame_count_never_gates(judged, around):
    policy = Policy(scenarios={"open": Limits(gate=True)})
    (metric,) = judged(around(30), around(60), policy, metric="frameCount", unit="").metrics
    assert (metric.gating, metric.verdict) == (False, "inconclusive")


def test_two_samples_are_too_few(judged, around):
    comparison = judged(around(100), around(200, 2))
    assert comparison.verdict == "inconclusive"
    assert "too few samples" in comparison.sentence


def test_sides_of_very_different_sizes_are_compared(judged, around):
    (metric,) = judged(around(100, 100_000), around(130, 4)).metrics
    assert (metric.verdict, metric.before.n, metric.after.n) == ("regressed", 100_000, 4)


def test_a_metric_on_one_side_is_listed_last_and_does_not_gate(block, around):
    after = [block(around(5), metric="new"), block(around(100))]
    comparison = compare(Measurements(before=[block(around(100))], after=after), Policy())
    assert comparison.verdict == "unchanged"
    assert (comparison.metrics[1].before, comparison.metrics[1].gating) == (None, False)


@pytest.mark.parametrize(
    ("units", "level", "verdict"),
    [
        (("ms", "ns"), 1e8, "unchanged"),
        (("ms", "\u00b5s"), 2e5, "regressed"),
        (("KiB", "bytes"), 102_400, "unchanged"),
        (("ms", "KB"), 100, "inconclusive"),
    ],
)
def test_units_are_converted_or_not_compared(block, around, units, level, verdict):
    before, after = block(around(100), unit=units[0]), block(around(level), unit=units[1])
    assert compare(Measurements(before=[before], after=[after]), Policy()).verdict == verdict


def test_a_commit_cannot_escape_by_adding_noise(judged, around):
    comparison = judged(around(40), NOISY)
    assert comparison.verdict == "regressed"
    before, after = comparison.metrics[0].before.cov, comparison.metrics[0].after.cov
    said = f"The spread rose: CoV {100 * before:.1f}% before, {100 * after:.1f}% after."
    assert comparison.metrics[0].warnings == (said,)


def test_the_reason_for_not_gating_is_shown(judged, around):
    policy = Policy(scenarios={"open": Limits(gate=False, gate_reason="being rewritten")})
    (metric,) = judged(around(100), around(200), policy).metrics
    assert metric.warnings == ("Does not gate: being rewritten.",)


def test_an_explaining_metric_gates_only_by_its_own_setting(judged, around):
    for policy, gating in (
        (Policy(scenarios={"open": Limits(gate=True)}), False),
        (Policy(metrics={"open": {"duration": Limits(gate=True)}}), True),
    ):
        assert judged(around(1), around(2), policy, explains=True).metrics[0].gating is gating


def test_one_bad_install_among_rounds_is_not_a_regression(block, around):
    before = [block(around(100), round) for round in (1, 2, 3)]
    after = [block(around(level), round) for round, level in enumerate((100, 170, 100), 1)]
    comparison = compare(Measurements(before=before, after=after), Policy())
    assert comparison.verdict == "inconclusive"
    assert (comparison.metrics[0].rounds, comparison.warnings) == (3, ())


@pytest.mark.parametrize("after_rounds", [(4, 5, 6), (1,), (0, 1, 2)])
def test_rounds_that_do_not_match_are_still_compared(block, around, after_rounds):
    before = [block(around(100), round) for round in (1, 2, 3)]
    after = [block(around(130), round) for round in after_rounds]
    assert compare(Measurements(before=before, after=after), Policy()).verdict == "regressed"


def test_stored_samples_never_fail_a_scenario(block, around):
    screening = Measurements(after=[block(around(200), 0)], stored=[block(around(100))])
    assert compare(screening, Policy()).verdict == "inconclusive"


def test_a_screening_block_does_not_bias_the_rounds_after_it(block, around):
    rounds = Measurements(before=[block(around(100))], after=[block(around(100))])
    screened_out = Measurements(
        before=rounds.before, after=[block(around(200), 0), *rounds.after], stored=[block([1] * 5)]
    )
    assert compare(screened_out, Policy()) == compare(rounds, Policy())


@pytest.mark.parametrize(
    ("ratios", "verdict", "order"),
    [
        ({"a": 0.7, "b": 1.2, "c": 1.0, "d": 1.5}, "regressed", "dbca"),
        ({"a": 0.7, "b": 1.0}, "improved", "ba"),
        ({"a": 0.95, "b": 1.04}, "unchanged", "ba"),
        ({}, "inconclusive", ""),
    ],
)
def test_the_whole_is_the_worst_and_the_worst_comes_first(moved, ratios, verdict, order):
    comparison = moved(**ratios)
    assert comparison.verdict == verdict
    assert "".join(metric.scenario for metric in comparison.metrics) == order


@pytest.mark.parametrize(
    ("failure", "level", "verdict"),
    [
        ({"scenario": "send", "side": "after", "kind": "crash"}, 200, "failed"),
        ({"scenario": "send", "side": "before", "kind": "crash"}, 100, "inconclusive"),
        ({"scenario": "send", "side": "before", "kind": "crash"}, 200, "regressed"),
        ({"kind": "lab"}, 100, "inconclusive"),
        ({"kind": "job"}, 50, "inconclusive"),
    ],
)
def test_no_failure_reads_as_a_pass(judged, around, failure, level, verdict):
    failures = [Failure(message="It broke.", **failure)]
    assert judged(around(100), around(level), failures=failures).verdict == verdict


def test_virtual_phones_free_clocks_and_one_install_are_warned_of(judged, around):
    phone = Conditions(
        device="a", model="b", android="14", virtual=True, clocks="free", compilation="speed"
    )
    virtual, clocks, install = judged(around(100), around(100), conditions=[phone]).warnings
    assert ("virtual" in virtual, "clocks" in clocks, "one install" in install) == (True,) * 3


@pytest.mark.parametrize(
    ("second", "verdict", "words"),
    [
        ({"a": 1.3}, "regressed", "a second phone confirms it"),
        ({"a": 1.0}, "inconclusive", "a second phone does not see it"),
        ({}, "regressed", "beyond the threshold"),
    ],
)
def test_a_second_phone_can_doubt_a_red_but_not_pass_it(moved, second, verdict, words):
    merged = confirm(moved(a=1.3, b=1.0), moved(**second))
    assert (merged.verdict, len(merged.metrics)) == (verdict, 2)
    assert words in merged.sentence
    assert any("disagree" in warning for warning in merged.warnings) == (verdict != "regressed")


def test_identical_sides_are_unchanged_without_a_phone():
    comparison = identical_sides(Policy(rule="median"))
    assert (comparison.verdict, comparison.rule) == ("unchanged", "median")


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(
    [0, 1, 5e-324, 1e-300, 1.7e308, -1.7e308]
)


@pytest.mark.parametrize("rule", ["rounds", "median"])
@pytest.mark.parametrize("metric", ["duration", "fps"])
@given(st.lists(NUMBERS, max_size=6), st.lists(NUMBERS, max_size=6), st.floats(0.01, 1000))
def test_any_finite_values_give_strict_json(judged, rule, metric, before, after, threshold):
    policy = Policy(rule=rule, threshold_pct=threshold)
    comparison = judged(before, after, policy, metric=metric, unit="")
    assert "nan" not in comparison.sentence
    json.dumps(comparison.model_dump(), allow_nan=False)


def test_deciding_does_not_import_scipy():
    program = "import sys, analysis.stats.gate.verdicts; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
