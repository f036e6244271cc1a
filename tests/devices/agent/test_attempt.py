import json

import pytest

from devices.protocol.faults import JobFault, Unavailable
from devices.protocol.messages import Allow
from devices.suite.start_metrics import START_METRICS
from devices.virtual.faults import PhoneFault
from lab.cli.job_inputs import job_inputs
from scheduler.jobs.spec import JobSpec
from tests.rig import COLD_START, EXPLAINED, PACKAGE, failures, scenario, verdict_of, verdicts

TWO = scenario("open_chat") + scenario("search")
SLOW = {"slow": {"open_chat": 25}}


@pytest.fixture
def phone(rig):
    return rig.lab.add("pixel6")


@pytest.mark.parametrize("model", ["pixel4a", "pixel6", "pixel6-su", "unrooted"])
def test_a_slow_scenario_alone_regresses_and_the_phone_is_given_back(rig, model):
    phone = rig.lab.add(model)
    first = phone.snapshot()
    comparison = rig.judge(phone, EXPLAINED + TWO, after=SLOW, mocks=True)
    assert verdicts(comparison) == {"open_chat": "regressed", "search": "unchanged"}
    assert comparison.metrics[0].change_pct == pytest.approx(25, abs=5)
    assert comparison.conditions[0].clocks == ("free" if model == "unrooted" else "locked")
    assert comparison.conditions[0].virtual
    assert phone.snapshot() == first
    assert not list(rig.home.rglob("*.json"))


def test_only_open_scenarios_go_on_and_the_order_alternates(rig, phone):
    steps = []
    with rig.inputs(TWO, after=SLOW) as inputs:
        rig.attempt(rig.drive(phone), inputs, show=lambda *step: steps.append(step))
    blocks = [step for step, _ in steps if step.startswith("Round") and "installing" not in step]
    assert blocks == [
        "Round 1, before: open_chat",
        "Round 1, before: search",
        "Round 1, after: open_chat",
        "Round 1, after: search",
        "Round 2, after: open_chat",
        "Round 2, before: open_chat",
        "Round 3, before: open_chat",
        "Round 3, after: open_chat",
    ]
    assert [done for _, done in steps] == sorted(done for _, done in steps)


def test_without_a_test_apk_the_cold_start_is_measured_with_its_memory(rig, phone):
    comparison = rig.judge(phone, "", after={"slow": {"cold_start": 30}}, tests=False)
    assert verdicts(comparison) == {"cold_start": "regressed"}
    measured = {m.metric for m in comparison.metrics}
    assert measured == set(START_METRICS) == {"duration", "memory_pss", "memory_java_heap"}


def test_warm_hot_and_deep_link_starts_are_each_their_own_kind(rig, phone):
    suite = COLD_START + (
        '[scenarios.warm]\nstart = "warm"\n[scenarios.hot]\nstart = "hot"\n'
        '[scenarios.link]\nlink = "pacegate://chat/7?a=1&b=$(id)"\n'
    )
    comparison = rig.judge(phone, suite, tests=False)
    ms = {m.scenario: m.before.median for m in comparison.metrics if m.metric == "duration"}
    assert ms["hot"] < ms["warm"] < ms["cold_start"] < ms["link"]


def test_a_start_too_slow_for_android_to_time_counts_against_the_build(rig, phone):
    comparison = rig.judge(phone, 'record = "never"\n', after={"slow_start": True}, tests=False)
    assert comparison.verdict == "regressed"
    assert "did not time" in comparison.conditions[0].warnings[0]


def test_without_a_suite_the_cold_start_and_every_test_are_scenarios(rig, phone):
    comparison = rig.judge(phone, "", after={"slow": {"cold_start": 30}}, mocks=True)
    assert verdicts(comparison) == {"cold_start": "regressed"} | dict.fromkeys(
        ("open_chat", "send_message", "search", "scroll_feed"), "unchanged"
    )


@pytest.mark.parametrize("suite", ["", TWO])
def test_a_test_that_after_lacks_is_unjudged_and_the_others_are_measured(rig, phone, suite):
    comparison = rig.judge(phone, suite, after={"without_tests": {"search"}})
    assert (comparison.verdict, verdicts(comparison)["open_chat"]) == ("inconclusive", "unchanged")
    assert [(it.scenario, it.owner) for it in comparison.unjudged] == [("search", "job")]


@pytest.mark.parametrize(
    ("style", "test_class", "metric"),
    [
        ("plain", "ChatTest", "test_duration"),
        ("macrobenchmark", "ChatBenchmark", None),
        ("microbenchmark", "ChatBenchmark", "timeNs"),
    ],
)
def test_each_way_of_measuring_finds_the_slowdown(rig, phone, style, test_class, metric):
    first = phone.snapshot()
    slow = {"style": style, "slow": {"open_chat": 40}}
    comparison = rig.judge(phone, scenario("open_chat", test_class), {"style": style}, slow)
    assert verdicts(comparison) == {"open_chat": "regressed"}
    assert metric in (None, comparison.metrics[0].metric)
    assert phone.snapshot() == first


def test_a_microbenchmark_apk_can_be_both_the_build_and_the_tests(rig, phone):
    before, after = (
        rig.app(style="microbenchmark", slow={"search": pct}) / "tests.apk" for pct in (0, 40)
    )
    suite = rig.folder / "suite.toml"
    suite.write_text(scenario("search", "ChatBenchmark"))
    with job_inputs(
        JobSpec(before_tests=before, after_tests=after, suite=suite), [before], [after]
    ) as inputs:
        comparison = verdict_of(rig.attempt(rig.drive(phone), inputs), inputs.work)
    assert verdicts(comparison) == {"search": "regressed"}


def test_macrobenchmark_brings_its_json_and_its_traces(rig, phone):
    style = {"style": "macrobenchmark"}
    rig.judge(phone, scenario("search", "ChatBenchmark"), style, style)
    block = rig.evidence / "search" / "after-round-1"
    assert list(block.glob("*benchmarkData.json"))
    assert len(list(block.glob("*.perfetto-trace"))) >= 3


def test_a_refusal_by_jetpack_is_told_as_cause_and_fix(rig, phone):
    app = {"style": "macrobenchmark", "debuggable": True}
    suite = scenario("search", "ChatBenchmark")
    comparison = rig.judge(phone, suite, app, app, allow=[Allow.DEBUGGABLE])
    assert "isDebuggable = false" in comparison.failures[0].message


@pytest.mark.parametrize(("defect", "kind"), [("crash", "crash"), ("anr", "anr"), ("fail", "test")])
def test_a_failure_on_after_names_its_scenario_and_the_others_get_verdicts(
    rig, phone, defect, kind
):
    comparison = rig.judge(phone, TWO, after={defect: {"open_chat"}})
    assert comparison.verdict == "failed"
    assert failures(comparison) == [("open_chat", "after", kind)]
    assert verdicts(comparison) == {"search": "unchanged"}
    evidence = comparison.failures[0].evidence
    assert {path.rpartition("/")[2] for path in evidence} == {
        "instrumentation.txt",
        "logcat.txt",
        "screenshot.png",
        "stack.txt",
    }
    assert all((rig.evidence / path).exists() for path in evidence)


def test_a_crash_at_start_is_reported_with_its_stack(rig, phone):
    comparison = rig.judge(phone, "", after={"crash": {"cold_start"}}, tests=False)
    assert failures(comparison) == [("cold_start", "after", "crash")]
    assert f"Process: {PACKAGE}" in comparison.failures[0].detail


def test_an_anr_at_start_is_reported_with_its_threads(rig, phone):
    comparison = rig.judge(phone, "", after={"anr": {"cold_start"}}, tests=False)
    assert failures(comparison) == [("cold_start", "after", "anr")]
    assert '"main"' in comparison.failures[0].detail


def test_a_failure_on_before_alone_is_no_pass_and_no_blame(rig, phone):
    comparison = rig.judge(phone, TWO, before={"crash": {"open_chat"}})
    assert (comparison.verdict, failures(comparison)) == (
        "inconclusive",
        [("open_chat", "before", "crash")],
    )


def test_a_mistyped_test_is_the_suite_s_fault_and_the_nearest_is_named(rig, phone):
    with pytest.raises(JobFault, match=r"Did you mean .*ChatTest#open_chat\?"):
        rig.judge(phone, scenario("opne_chat"))


def test_a_test_that_only_after_has_is_listed_and_fails_nothing(rig, phone):
    suite = f'[scenarios.login]\ntest = "{PACKAGE}.SetupTest"\n'
    comparison = rig.judge(phone, suite, after={"needs_login": True})
    assert failures(comparison) == []
    assert [(m.scenario, m.before, m.gating) for m in comparison.metrics] == [
        ("login", None, False)
    ]


def test_the_set_up_test_runs_after_each_install(rig, phone):
    app = {"needs_login": True}
    without = rig.judge(phone, scenario("open_chat"), app, app)
    setup = next(
        line
        for line in (rig.app(**app) / "pacegate.toml").read_text().splitlines()
        if line.startswith("setup")
    )
    with_setup = rig.judge(phone, f"{setup}\n{scenario('open_chat')}", app, app | SLOW)
    assert (without.verdict, with_setup.verdict) == ("inconclusive", "regressed")


def test_a_flag_is_compared_off_and_on_with_the_data_reset(rig, phone):
    app = {"slow_flags": {"new_list": {"open_chat": 25}}}
    comparison = rig.judge(phone, 'record = "never"\n' + TWO, app, app, flag="new_list")
    assert verdicts(comparison) == {"open_chat": "regressed", "search": "unchanged"}
    installs = [c for c in phone.commands if f"pm uninstall {PACKAGE};" in c]
    assert len(installs) == 6 + 1  # Before each side of three rounds, and at the end.


def test_split_apks_are_installed_together(rig, phone):
    comparison = rig.judge(phone, TWO, {"splits": True}, {"splits": True, **SLOW})
    assert comparison.verdict == "regressed"
    assert any("install-commit" in command for command in phone.commands)


def test_an_older_build_with_another_key_follows_a_newer_one(rig, phone):
    comparison = rig.judge(phone, TWO, {"version_code": 9, "key": "old"}, {"version_code": 2})
    assert comparison.verdict == "unchanged"


def test_an_app_that_was_on_the_phone_is_erased_only_when_allowed(rig, phone):
    driven = rig.drive(phone)
    with (rig.app() / "app.apk").open("rb") as apk:
        driven.adb.push(apk, "/data/local/tmp/mine.apk")
    driven.run("pm install /data/local/tmp/mine.apk")
    first = phone.snapshot()
    with pytest.raises(Unavailable, match="--allow erase"):
        rig.judge(phone, TWO)
    assert phone.snapshot() == first
    assert rig.judge(phone, TWO, allow=[Allow.ERASE]).verdict == "unchanged"


@pytest.mark.parametrize(
    ("app", "reason"), [({"min_sdk": 99}, "API level 99"), ({"abis": ("mips",)}, "mips")]
)
def test_a_build_that_the_phone_cannot_run_costs_no_install(rig, phone, app, reason):
    with pytest.raises(Unavailable, match=reason):
        rig.judge(phone, TWO, app, app)
    assert not any("push" in command for command in phone.commands)


def test_recordings_come_from_extra_iterations_that_are_not_samples(rig, phone):
    comparison = rig.judge(phone, EXPLAINED + TWO, after=SLOW)
    assert comparison.metrics[0].after.n == 5 + 10 + 10
    assert not (rig.evidence / "search" / "after-recording").exists()
    for side in ("before", "after"):
        recording = rig.evidence / "open_chat" / f"{side}-recording"
        assert (recording / "screen.mp4").stat().st_size
        assert (recording / "trace.perfetto-trace").stat().st_size


def test_a_fault_of_the_lab_while_recording_costs_only_the_recordings(rig, phone):
    first = phone.snapshot()
    phone.inject(PhoneFault.CUT_OUTPUT, matching="screenrecord")
    comparison = rig.judge(phone, EXPLAINED + scenario("open_chat"), after=SLOW)
    assert comparison.verdict == "regressed"
    assert "recordings and traces are missing" in comparison.conditions[0].warnings[0]
    assert phone.snapshot() == first


def test_a_timed_command_holds_no_su_and_no_dumpsys(rig):
    phone = rig.lab.add("pixel4a")
    rig.judge(phone, COLD_START + scenario("search"))
    starts_and_tests = [c for c in phone.commands if "am start" in c or "am instrument" in c]
    timed = [command for command in starts_and_tests if "-e log true" not in command]
    assert len(timed) == 2 * (8 + 1)
    assert not [command for command in timed if "su " in command or "dumpsys" in command]


def test_the_phone_s_vitals_are_kept_through_the_run(rig, phone):
    rig.judge(phone, TWO)
    history = [
        json.loads(line) for line in (rig.evidence / "vitals.jsonl").read_text().splitlines()
    ]
    assert len(history) >= 4
    assert history[-1]["uptime_s"] > history[0]["uptime_s"]
    assert all(value is not None for value in history[-1].values())


def test_a_scenario_named_like_a_path_stays_inside_the_evidence(rig, phone):
    suite = scenario("open_chat").replace("scenarios.open_chat", 'scenarios."../$(id); <b>"')
    comparison = rig.judge(phone, suite, after={"crash": {"open_chat"}})
    assert comparison.failures[0].scenario == "../$(id); <b>"
    for path in comparison.failures[0].evidence:
        assert (rig.evidence / path).resolve().is_relative_to(rig.evidence)


@pytest.mark.parametrize("name", ["blocks.jsonl", "vitals.jsonl"])
def test_a_scenario_can_be_named_like_a_file_of_the_evidence(rig, phone, name):
    suite = scenario("search").replace("scenarios.search", f'scenarios."{name}"')
    assert verdicts(rig.judge(phone, suite)) == {name: "unchanged"}


def test_a_log_that_cannot_be_cleared_blames_a_crash_on_its_own_block_alone(rig):
    phone = rig.lab.add("pixel6")
    phone.refuse_to_clear_the_log()
    comparison = rig.judge(phone, TWO, after={"crash": {"open_chat"}})
    assert failures(comparison) == [("open_chat", "after", "crash")]
    assert verdicts(comparison) == {"search": "unchanged"}
