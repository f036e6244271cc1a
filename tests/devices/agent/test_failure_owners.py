"""What before does too, or what the phone did, is not the commit's fault, and is no pass."""

import pytest

from analysis.stats.comparison import Failure
from analysis.stats.samples import Samples
from devices.agent.measurement.failures import raise_for_phone_fault, with_shared_failures_on_before
from devices.protocol.faults import LabFault
from devices.protocol.messages import KeyConditions
from lab.cli.job_inputs import JobInputs
from tests.rig import PACKAGE, failures, scenario, verdict_of, verdicts

TWO = scenario("open_chat") + scenario("search")


@pytest.fixture
def phone(rig):
    return rig.lab.add("pixel6")


@pytest.mark.parametrize(("defect", "kind"), [("crash", "crash"), ("fail", "test")])
def test_a_failure_on_both_sides_gives_no_verdict(rig, phone, defect, kind):
    app = {defect: {"open_chat"}}
    comparison = rig.judge(phone, TWO, app, app)
    assert comparison.verdict == "inconclusive"
    assert failures(comparison) == [("open_chat", "before", kind)]
    assert "the commit is not blamed" in comparison.failures[0].message
    assert verdicts(comparison) == {"search": "unchanged"}


def test_a_new_kind_of_failure_is_the_commit_s_though_before_fails_too(rig, phone):
    suite = scenario("open_chat")
    comparison = rig.judge(phone, suite, {"fail": {"open_chat"}}, {"crash": {"open_chat"}})
    assert comparison.verdict == "failed"


@pytest.mark.parametrize(("broken", "verdict"), [({"search"}, "inconclusive"), (set(), "failed")])
def test_a_failure_while_screening_is_tried_on_before(rig, phone, broken, verdict):
    (conditions,) = rig.judge(phone, scenario("search")).conditions
    stored = Samples(scenario="search", metric="duration", unit="ms", values=(200.0,) * 10, round=1)
    screening = {"stored": (stored,) * 3, "stored_conditions": KeyConditions.of(conditions)}
    steps = []
    with rig.inputs(scenario("search"), {"crash": broken}, {"crash": {"search"}}) as inputs:
        work = inputs.work.model_copy(update=screening)
        driven, inputs = rig.drive(phone), JobInputs(inputs.spec, work, inputs.files)
        result = rig.attempt(driven, inputs, show=lambda step, _: steps.append(step))
    assert "Screening, after: search" in steps
    assert verdict_of(result, work).verdict == verdict


def test_a_set_up_that_fails_on_after_first_is_tried_on_before(rig, phone):
    app = {"fail": {"search"}}
    suite = f'setup = "{PACKAGE}.ChatTest#search"\n'
    comparison = rig.judge(phone, suite, app, app | {"key": "other"})
    assert failures(comparison) == [("setup", "before", "test")]


@pytest.mark.parametrize(
    ("message", "before", "after", "is_shared"),
    [
        ("No View@{} ms", "a1f3 after 5001", "fbed after 5013", True),
        (
            'PathClassLoader[[zip file "/data/app/{}==/base.apk"]] has no "libchat.so"',
            "~~slgRapnOS2WJ93Oio5Yp2g==/dev.chat-fPuFl44oLKOUvDq5c4Rrqw",
            "~~3CLh_oe5ky-ZhMoq0eGQ8Q==/dev.chat-vqLibdMfwcm-A8AJhcjpHQ",
            True,
        ),
        ("Attempt to invoke virtual method 'void {}' on null", "a.b.c(xk)", "o3.d(a.b$c)", True),
        ("{} ...", "abc cannot be cast", "a cannot be cast here", True),
        ("Attempt to invoke virtual method 'void {}' on null", "a.b.open()", "a.b.close()", False),
        ("java.lang.{}", "AssertionError", "AssertionError: Nothing shown", False),
    ],
)
def test_what_varies_between_runs_installs_and_builds_makes_no_new_failure(
    message, before, after, is_shared
):
    both = [
        Failure(scenario="s", side=side, kind="test", message=message.format(words))
        for side, words in (("before", before), ("after", after))
    ]
    sides = [it.side for it in with_shared_failures_on_before(both, lambda _: None)]
    assert sides == (["before"] if is_shared else ["before", "after"])


@pytest.mark.parametrize(("times", "verdict"), [(1, "unchanged"), (2, "failed")])
def test_a_test_s_failure_counts_only_if_it_recurs(rig, phone, times, verdict):
    def fail_on_after(step, _):
        phone.fail_to_kill_the_app(times if step == "Round 1, after: search" else 0)

    app = {"style": "macrobenchmark"}
    with rig.inputs(scenario("search", "ChatBenchmark"), app, app) as inputs:
        result = rig.attempt(rig.drive(phone), inputs, show=fail_on_after)
    assert verdict_of(result, inputs.work).verdict == verdict
    assert any("not when repeated" in it for it in result.conditions.warnings) == (times == 1)


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("IllegalStateException: Failed to drop caches - run `adb root`", "Before Android 12"),
        ("IllegalStateException: Failed to compile (out=Failure", "give the scenario a comp"),
        ("SecurityException: Injecting events requires INJECT_EVENTS", "Security settings"),
        ("Caused by: android.os.DeadSystemException", "Reboot"),
    ],
)
def test_what_the_phone_did_is_the_lab_s_fault_and_is_quoted(said, fix):
    with pytest.raises(LabFault, match=fix) as fault:
        raise_for_phone_fault(f"{said}\n\tat a.B.c(B.kt:1)\n")
    assert str(fault.value).endswith(said)
