import pytest

from devices.agent.measurement.jetpack import explain_refusal
from devices.agent.measurement.scenarios import scenarios_of_tests
from devices.android.adb import CommandTimeout
from devices.android.apps.instrument import refusing_root_probe
from devices.protocol.faults import LabFault
from tests.rig import PACKAGE, failures, scenario, verdicts

TEMPLATE = {"style": "macrobenchmark", "studio_template": True}
UNCOMPILED, PROFILED = "startup_compilation_none", "startup_compilation_baseline_profiles"


def test_a_benchmark_gets_its_verdict_under_magisk(rig):
    phone, style = rig.lab.add("pixel4a"), {"style": "macrobenchmark"}
    first = phone.snapshot()
    suite = scenario("search", "ChatBenchmark") + "timeout_s = 20\n"
    comparison = rig.judge(phone, suite, style, style | {"slow": {"search": 40}})
    assert verdicts(comparison) == {"search": "regressed"}
    assert phone.snapshot() == first


def test_only_jetpack_s_probe_is_kept_from_su(rig):
    phone = rig.drive(rig.lab.add("pixel4a"))
    with pytest.raises(CommandTimeout):
        phone.run("su root id", timeout_s=0.3)
    assert phone.run(refusing_root_probe(phone, "su root id")).exit_code == 1
    assert phone.run(refusing_root_probe(phone, "su -c 'id -u'")).text == "0\n"


def test_a_refusal_of_the_phone_never_fails_the_commit():
    with pytest.raises(LabFault, match="mirroring the screen"):
        explain_refusal("AssertionError: ERRORS (not suppressed): DEVICE-MIRRORING\n")


def test_a_refusal_that_is_new_to_us_is_told_in_jetpack_s_words():
    stack = "AssertionError: ERRORS (not suppressed): ODD\n\nERROR: Something is odd\n    Fix it.\n"
    assert "ODD: Something is odd." in explain_refusal(stack)


def medians(comparison):
    return {m.scenario: m.before.median for m in comparison.metrics if m.metric.endswith("SumMs")}


@pytest.mark.parametrize(
    ("model", "suite"), [("pixel4a", ""), ("pixel6", 'compilation = "speed"\n')]
)
def test_android_studio_s_module_measures_each_mode_and_no_generator(rig, model, suite):
    phone = rig.lab.add(model)
    first = phone.snapshot()
    comparison = rig.judge(phone, suite, TEMPLATE, TEMPLATE)
    ms = medians(comparison)
    assert (comparison.verdict, set(ms)) == ("unchanged", {UNCOMPILED, PROFILED})
    assert ms[UNCOMPILED] > 1.15 * ms[PROFILED]
    assert comparison.conditions[0].scenario_compilation[UNCOMPILED] == "verify"
    assert comparison.conditions[0].steps["animations"] == "on"
    assert phone.snapshot() == first


def test_a_benchmark_s_own_reinstall_escapes_neither_the_set_up_nor_the_network_guard(rig):
    app = {"style": "macrobenchmark", "needs_login": True}
    suite = f'setup = "{PACKAGE}.SetupTest#login"\n' + scenario("search", "ChatBenchmark")
    comparison = rig.judge(rig.lab.add("pixel4a"), suite, app, app | {"live_call": {"search"}})
    assert failures(comparison) == [("search", "after", "live_call")]


@pytest.mark.parametrize("setting", ["", 'compilation = "speed"'])
def test_a_scenario_of_several_benchmarks_keeps_their_modes_apart(rig, setting):
    suite = f'{setting}\n[scenarios.startup]\ntest = "{PACKAGE}.StartupBenchmarks"\n'
    comparison = rig.judge(rig.lab.add("pixel4a"), suite, TEMPLATE, TEMPLATE)
    ms = {m.metric: m.before.median for m in comparison.metrics if m.metric.endswith("SumMs")}
    assert max(ms.values()) > 1.15 * min(ms.values())
    assert "escapes the network guard" in comparison.conditions[0].warnings[0]


def test_a_scenario_s_compilation_overrides_its_benchmark_s(rig):
    suite = scenario("startupCompilationNone", "StartupBenchmarks") + 'compilation = "speed"\n'
    comparison = rig.judge(rig.lab.add("pixel6"), suite, TEMPLATE, TEMPLATE)
    assert comparison.conditions[0].scenario_compilation == {"startupCompilationNone": "speed"}


def test_a_generator_that_the_suite_names_is_explained_and_gives_no_verdict(rig):
    suite = scenario("generate", "BaselineProfileGenerator")
    comparison = rig.judge(rig.lab.add("pixel6"), suite, TEMPLATE, TEMPLATE)
    assert comparison.verdict == "inconclusive"
    assert "generates a baseline profile" in comparison.failures[0].message


def test_a_test_with_commas_in_its_name_is_measured_on_both_sides(rig):
    app = {"style": "macrobenchmark", "parameters": "[mode=COLD,sizes=[1, 2]]", "key": "old"}
    name = "open_chat[mode=COLD,sizes=[1, 2]]"
    suite = f'[scenarios.exact]\ntest = "{PACKAGE}.ChatBenchmark#{name}"\n' + scenario(
        "search", "ChatBenchmark"
    )
    after = app | {"slow": {"open_chat": 40}, "key": "new"}
    comparison = rig.judge(rig.lab.add("pixel6"), 'record = "never"\n' + suite, app, after)
    assert verdicts(comparison) == {"exact": "regressed", "search": "unchanged"}


def test_a_name_too_long_for_a_scenario_is_shortened_and_stays_its_own():
    names = scenarios_of_tests([f"a.B#run[{'x' * 300}{n}]" for n in (1, 2)])
    assert [len(name) for name in names] == [200, 200]


def test_animations_that_are_already_on_are_not_reported_as_refused(rig):
    app, suite = {"style": "macrobenchmark"}, scenario("search", "ChatBenchmark")
    (conditions,) = rig.judge(rig.lab.add("xiaomi"), suite, app, app).conditions
    assert conditions.steps["animations"] == "on"
