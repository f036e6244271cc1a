"""The app is measured as its users run it, and the result says how that was."""

from dataclasses import replace
from itertools import cycle, repeat

import pytest

from devices.protocol.faults import LabFault
from devices.protocol.messages import KeyConditions
from tests.rig import COLD_START, scenario, verdict_of, verdicts

QUICK = 'record = "never"\n'
START = QUICK + COLD_START
BENCHMARK = QUICK + scenario("search", "ChatBenchmark")
MACRO = {"style": "macrobenchmark"}


@pytest.fixture
def phone(rig):
    return rig.lab.add("pixel6")


def start_ms(comparison):
    return {m.scenario: m.before.median for m in comparison.metrics if m.metric == "duration"}


@pytest.mark.parametrize(
    ("setting", "reported"),
    [("", "speed-profile"), ('compilation = "speed"', "speed"), ('compilation = "none"', "verify")],
)
def test_the_compilation_is_confirmed_and_recorded(rig, phone, setting, reported):
    (conditions,) = rig.judge(phone, f"{setting}\n{scenario('search')}").conditions
    assert (conditions.compilation, conditions.warnings) == (reported, ())


@pytest.mark.parametrize(
    ("after", "why"),
    [
        ({"profile": "none"}, "it has no baseline profile"),
        ({"profile": "stale"}, "ART rejects its baseline profile"),
        ({"profile": "corrupt"}, "cannot be parsed"),
        ({"vm_safe_mode": True}, "vmSafeMode"),
    ],
)
def test_a_commit_that_loses_its_compiled_code_is_red_and_says_why(rig, phone, after, why):
    comparison = rig.judge(phone, START, after=after, tests=False)
    (conditions,) = comparison.conditions
    assert comparison.verdict == "regressed"
    assert conditions.compilation == "speed-profile before, verify after"
    assert why in conditions.warnings[0]


def test_a_commit_that_adds_a_profile_is_an_improvement(rig, phone):
    assert rig.judge(phone, START, before={"profile": "none"}, tests=False).verdict == "improved"


def test_each_scenario_gets_its_own_compilation(rig, phone):
    suite = QUICK + '[scenarios.jit]\nstart = "cold"\ncompilation = "none"\n' + COLD_START
    comparison = rig.judge(phone, suite, tests=False)
    assert start_ms(comparison)["jit"] > 1.15 * start_ms(comparison)["cold_start"]
    assert comparison.conditions[0].scenario_compilation == {"jit": "verify"}


def test_a_microbenchmark_is_compiled_in_full(rig, phone):
    app = {"style": "microbenchmark"}
    comparison = rig.judge(phone, scenario("search", "ChatBenchmark"), app, app)
    assert comparison.conditions[0].compilation == "speed"


def test_with_root_in_process_tests_run_compiled_code_and_so_does_a_start_after_them(rig, phone):
    suite = QUICK + scenario("search") + COLD_START
    comparison = rig.judge(phone, suite, after={"profile": "none"})
    assert verdicts(comparison) == {"search": "regressed", "cold_start": "regressed"}
    assert not any("under the JIT" in it for it in comparison.conditions[0].warnings)


def test_without_root_the_result_says_that_in_process_tests_ran_under_the_jit(rig):
    comparison = rig.judge(rig.lab.add("unrooted"), scenario("search"))
    assert "under the JIT" in comparison.conditions[0].warnings[0]


def test_a_dex2oat_that_fails_costs_a_warning_and_keeps_the_blocks_apart(rig, phone):
    phone.remove_program("dex2oat64", "/apex/com.android.art/bin")
    (conditions,) = rig.judge(phone, scenario("search")).conditions
    assert conditions.compilation == "speed-profile, but not under tests"
    assert "under the JIT" in conditions.warnings[0]


def test_a_phone_that_skips_compiles_and_refuses_grants_is_measured_and_says_so(rig):
    suite = QUICK + '[scenarios.hot]\nstart = "hot"\n'
    app = {"splits": True}
    comparison = rig.judge(rig.lab.add("xiaomi-unrooted"), suite, app, app, tests=False)
    skipped, ungranted = comparison.conditions[0].warnings
    assert "hot" in start_ms(comparison)
    assert comparison.conditions[0].compilation == "verify, through the phone's fault"
    assert "reports a compile as done, and skips it" in skipped
    assert "Security settings" in ungranted


@pytest.mark.parametrize(
    ("model", "suite"), [("xiaomi", COLD_START), ("unrooted", scenario("search"))]
)
def test_a_phone_that_cannot_run_the_profile_cannot_pass_a_commit_that_drops_it(rig, model, suite):
    comparison = rig.judge(rig.lab.add(model), QUICK + suite, after={"profile": "none"})
    assert comparison.verdict == "inconclusive"
    assert "lost its baseline profile" in comparison.unjudged[0].reason


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_compile_that_is_skipped_on_one_side_is_the_phone_s_fault(rig, phone, side):
    def skip_on_one_side(step, _):
        phone.skip_compiles(side in step)

    with rig.inputs(START, tests=False) as inputs, pytest.raises(LabFault, match="only some"):
        rig.attempt(rig.drive(phone), inputs, show=skip_on_one_side)


@pytest.mark.parametrize(
    ("model", "suite"), [("xiaomi", COLD_START), ("unrooted", scenario("search"))]
)
def test_a_phone_that_runs_before_uncompiled_cannot_pass_vm_safe_mode(rig, model, suite):
    suite = f'compilation = "speed"\n{QUICK}{suite}'
    comparison = rig.judge(rig.lab.add(model), suite, after={"vm_safe_mode": True})
    assert comparison.verdict == "inconclusive"
    assert "can no longer be compiled" in comparison.unjudged[0].reason


@pytest.mark.parametrize(
    ("suite", "app", "change", "skips"),
    [
        (START, {}, {"slow": {"cold_start": 25}}, [True, True]),
        (START, {}, {"profile": "none"}, [True, True]),
        (BENCHMARK, MACRO, {"slow": {"search": 25}}, [False, True]),
        (BENCHMARK, MACRO, {"profile": "none"}, [False, True]),
    ],
)
def test_before_is_installed_again_if_its_compile_was_skipped(
    rig, phone, suite, app, change, skips
):
    phone.skip_profile_compiles(skips)
    comparison = rig.judge(phone, suite, app, app | change)
    assert comparison.verdict == "regressed"
    assert not any("before build" in it for it in comparison.conditions[0].warnings)


def test_a_benchmark_that_keeps_compiling_only_after_is_unjudged(rig, phone):
    phone.skip_profile_compiles(cycle([False, True, False, False]))
    comparison = rig.judge(phone, BENCHMARK, MACRO, MACRO | {"slow": {"search": 25}})
    assert comparison.verdict == "inconclusive"
    assert "Before was compiled to verify" in comparison.unjudged[0].reason


def test_a_phone_that_never_compiles_by_profile_cannot_pass_a_commit_that_drops_it(rig, phone):
    phone.skip_profile_compiles(repeat(True))
    comparison = rig.judge(phone, START, after={"profile": "none"}, tests=False)
    assert comparison.verdict == "inconclusive"
    assert "lost its baseline profile" in comparison.unjudged[0].reason


def test_a_commit_that_mends_a_stale_profile_is_an_improvement(rig, phone):
    assert rig.judge(phone, START, before={"profile": "stale"}, tests=False).verdict == "improved"


@pytest.mark.parametrize(
    ("suite", "app", "skips", "change", "verdict"),
    [
        (BENCHMARK, MACRO, [False, True] * 2, {"slow": {"search": 25}}, "regressed"),
        (START, {}, repeat(True), {"profile": "none"}, "inconclusive"),
    ],
)
def test_blocks_whose_compile_was_skipped_pass_no_later_commit(
    rig, phone, suite, app, skips, change, verdict
):
    phone.skip_profile_compiles(skips)
    with rig.inputs(suite, app, app) as inputs:
        earlier = rig.attempt(rig.drive(phone), inputs)
    screening = {
        "stored": earlier.measurements.after * 3,
        "stored_conditions": KeyConditions.of(earlier.conditions),
        "stored_compilation": earlier.conditions.scenario_compilation,
    }
    with rig.inputs(suite, app, app | change) as inputs:
        work = inputs.work.model_copy(update=screening)
        result = rig.attempt(rig.drive(phone), replace(inputs, work=work))
    assert (result.measurements.stored, verdict_of(result, work).verdict) == ((), verdict)
