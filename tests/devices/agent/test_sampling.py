"""The extra iterations under simpleperf."""

import pytest

from analysis.explanations.explainer import Context, explain
from analysis.explanations.verdict import with_explanation
from analysis.formats.simpleperf.reader import read_profile
from analysis.reports.comparison.markdown import render_markdown
from analysis.reports.comparison.terminal import render_terminal
from analysis.stats.samples import Side
from devices.agent.measurement.sampling import Sampler, profile_plans
from devices.android.apps.simpleperf import Simpleperf
from devices.android.session import phone_session
from devices.protocol.faults import LabFault
from tests.rig import COLD_START, EXPLAINED, PACKAGE

SUITE = EXPLAINED + COLD_START
SLOW = {"slow": {"cold_start": 60}}
START = f"am start -W -n {PACKAGE}/.MainActivity"


def profile_a_start(rig, virtual, *commands, **options):
    """Returns the profile. Each command follows a fresh start of it."""
    phone, target = rig.drive(virtual), rig.folder / "app.trace"
    with (rig.app(**options) / "app.apk").open("rb") as apk:
        phone.adb.push(apk, "/data/local/tmp/app.apk")
    phone.run("pm install /data/local/tmp/app.apk")
    as_found = virtual.snapshot()
    try:
        with phone_session(phone, rig.home) as journal:
            with Simpleperf(phone, journal).profiling(PACKAGE, 60, target) as profile:
                for command in commands:
                    profile.start()
                    phone.run(command)
            phone.run(f"am force-stop {PACKAGE}")
    finally:
        assert virtual.snapshot() == as_found
    return read_profile(target.read_bytes(), target.name)


def symbols(profile):
    return {frame.symbol.removeprefix(PACKAGE) for it in profile.times_ms for frame in it.frames}


@pytest.mark.parametrize("model", ["pixel4a", "pixel6", "pixel6-su"])
def test_root_samples_an_app_that_is_not_profileable(rig, model):
    profile = profile_a_start(rig, rig.lab.add(model), START, profileable=False)

    assert ".ChatApplication.onCreate" in symbols(profile)
    assert profile.has_off_cpu


def test_a_warm_starts_profile_leaves_out_the_cold_start_before_it(rig):
    warm = f"{START} --activity-clear-task"
    found = symbols(profile_a_start(rig, rig.lab.add("xiaomi-unrooted"), START, warm))

    assert ".MainActivity.onCreate" in found
    assert ".ChatApplication.onCreate" not in found


@pytest.mark.parametrize(
    ("options", "reason"),
    [({}, "found no process of the app"), ({"profileable": False}, "debuggable/profileable")],
)
def test_a_recording_that_never_begins_is_ended_and_explained(rig, options, reason):
    with pytest.raises(LabFault, match=reason):
        profile_a_start(rig, rig.lab.add("unrooted"), "true", **options)


def test_without_root_an_app_that_is_not_profileable_gets_the_line_to_add(rig):
    virtual = rig.lab.add("unrooted")
    comparison = rig.judge(virtual, SUITE, {"profileable": False}, SLOW, tests=False)

    assert comparison.verdict == "regressed"
    assert 'add <profileable android:shell="true" />' in render_terminal(comparison, 500).plain
    assert "profileable android:shell" in render_markdown(comparison)
    assert not any("simpleperf" in command for command in virtual.commands)


def test_a_failing_simpleperf_or_a_cut_profile_costs_only_the_explanation(rig):
    virtual = rig.lab.add("pixel4a")
    virtual.remove_program("simpleperf")
    comparison = rig.judge(virtual, SUITE, None, SLOW, tests=False)
    for folder in rig.evidence.glob("*/*-trace-1"):
        (folder / "app.simpleperf.trace").write_bytes(b"SIMPLEPERF\1\0\7")

    explanation = explain([rig.evidence], comparison, Context()).explanation
    explained = with_explanation(comparison, explanation, gate=False)

    assert (explained.verdict, explained.metrics) == ("regressed", comparison.metrics)
    assert sum("simpleperf did not start" in it for it in explained.conditions[0].warnings) == 1
    assert "simpleperf profile that is cut off" in explained.warnings[-1]
    assert explanation.scenarios[0].methods is None
    assert explanation.scenarios[0].blame.suspects


def test_a_fault_of_the_phone_is_not_taken_for_one_of_simpleperf(rig):
    def overheat(plan, iterate):
        raise LabFault("The phone is too hot.")

    phone, warnings = rig.drive(rig.lab.add("unrooted")), []
    plans = profile_plans(Side.AFTER, 0, repeats_in_app=False)
    with phone_session(phone, rig.home) as journal, pytest.raises(LabFault, match="too hot"):
        Sampler(phone, journal, print, warnings.append).sample("a", Side.AFTER, [], plans, overheat)
    assert warnings == []
