from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.models import Point, SampleSet, Series, StoredSamples
from analysis.stats.samples import Measurements
from scheduler.dispatch.stored_baselines import MAX_BLOCKS
from tests.callers import CONDITIONS, PIXEL, measured, phone
from tests.rig import COLD_START

SUITE = ("pacegate.toml", COLD_START.encode())


def screened(**changes):
    block = measured().measurements.after[0].model_copy(update={"round": 0})
    return measured(measurements=Measurements(after=(block,)), **changes)


@pytest.fixture
def next_job(ci, agent, apps):
    """The phone A has measured one commit. These are the builds of the next."""
    ci.submit()
    agent.finish(measured())
    return {"before": apps / "slow/app.apk", "after": apps / "good/app.apk"}


def test_a_commit_passes_on_its_parents_blocks_which_are_shown_and_not_stored_again(
    ci, agent, next_job, admin_client
):
    job = ci.submit(**next_job)
    lease = agent.take()
    assert lease.work.stored == measured().measurements.after
    rows = StoredSamples.objects.count()
    agent.hand_in(lease, screened())
    comparison = ci.status(job)["comparison"]
    assert (comparison["verdict"], comparison["metrics"][0]["rounds"]) == ("unchanged", 0)
    assert StoredSamples.objects.count() == rows + 1
    samples = Measurements.model_validate(ci.get(f"jobs/{job['id']}/samples/").json())
    assert samples.stored == lease.work.stored
    assert "screening" in admin_client.get(job["url"]).text


def test_blocks_count_whichever_side_they_were_and_only_the_newest_are_used(ci, agent):
    for _ in range(4):
        ci.submit()
        lease = agent.take()
        agent.hand_in(lease, measured())
    assert len(lease.work.stored) == MAX_BLOCKS


@pytest.mark.parametrize(
    "difference",
    [
        {"suite": ("pacegate.toml", b"clock_pct = 70")},
        {"rule": "median"},
        {"flag": "new_list", "after": None},
        {"aa": "true", "after": None},
    ],
)
def test_another_kind_of_job_is_not_screened(ci, agent, next_job, difference):
    ci.submit(**next_job | difference)
    assert agent.take().work.stored == ()


def test_other_tests_and_other_projects_are_not_screened(ci, pipeline_of, agent, next_job, apps):
    for caller, tests in ((ci, apps / "good/tests.apk"), (pipeline_of("mail"), None)):
        caller.submit(**next_job, tests=tests)
        lease = agent.take()
        assert lease.work.stored == ()
        agent.hand_in(lease, measured())


@pytest.mark.parametrize(
    "report", [phone("B"), phone("A", profile=PIXEL.model_copy(update={"fingerprint": "patched"}))]
)
def test_blocks_belong_to_one_phone_and_os_build(ci, agent, next_job, report):
    ci.submit(**next_job)
    assert agent.poll(report).leases[0].work.stored == ()


def test_old_blocks_are_not_used(ci, agent, next_job):
    SampleSet.objects.update(created_at=timezone.now() - timedelta(hours=25))
    ci.submit(**next_job)
    assert agent.take().work.stored == ()


def test_the_phone_with_the_blocks_gets_the_job(ci, agent, agent_of, next_job):
    agent.poll(phone("A"))
    ci.submit(**next_job)
    assert agent_of("other").poll(phone("B")).leases == ()
    assert agent.take().work.stored


@pytest.mark.parametrize(
    "other", [{"clocks": "free"}, {"refused": ("gpu clock",)}, {"drops_page_cache": True}]
)
def test_a_pass_under_other_conditions_is_refused_and_measured_afresh(ci, agent, next_job, other):
    job = ci.submit(**next_job)
    agent.finish(screened(conditions=CONDITIONS.model_copy(update=other)))
    assert ci.status(job)["verdict"] is None
    assert agent.take().work.stored == ()


@pytest.mark.parametrize(("clocks", "screens"), [("locked", True), ("free", False)])
def test_the_agent_screens_only_under_the_stored_conditions(ci, rig, measure_on, clocks, screens):
    virtual = rig.lab.add("pixel4a")
    first, second, third = (rig.app(version_code=code) / "app.apk" for code in (1, 2, 3))
    ci.submit(before=first, after=second, suite=SUITE)
    measure_on(virtual)
    earlier = SampleSet.objects.get()
    earlier.conditions_json["clocks"] = clocks
    earlier.save()

    job = ci.submit(before=second, after=third, suite=SUITE)
    assert measure_on(virtual).work.stored
    samples = ci.get(f"jobs/{job['id']}/samples/").json()
    assert ci.status(job)["verdict"] == "unchanged"
    assert (bool(samples["stored"]), bool(samples["before"])) == (screens, not screens)


def test_history_tells_apart_the_points_that_were_measured_under_other_conditions(ci, agent):
    free = {"clocks": "free"}
    changes = [{}, {"drops_page_cache": True}, {"refused": ("gpu clock",)}, free]
    for number, other in enumerate([*changes, free | {"drops_page_cache": True}]):
        ci.submit(commit=f"c{number}")
        agent.finish(measured(conditions=CONDITIONS.model_copy(update=other)))
    as_before, *setups = Point.objects.order_by("id").values_list("setup", flat=True)
    assert (setups[0], len(set(setups))) == (as_before, 4)


def test_adding_a_scenario_keeps_the_blocks_and_history_of_the_others(ci, agent):
    def suite(*lines):
        return "s.toml", "\n".join(['[scenarios.open_chat]\nstart = "cold"', *lines]).encode()

    suites = suite(), suite('[scenarios.search]\nstart = "hot"'), suite("arguments = {rows = 9}")
    offered = []
    for number, given in enumerate(suites):
        ci.submit(commit=f"c{number}", suite=given)
        lease = agent.take()
        offered.append(bool(lease.work.stored))
        agent.hand_in(lease, measured(scenarios=lease.work.suite.scenarios))
    points = Point.objects.filter(series__metric__scenario__name="open_chat")
    first, added, changed = points.order_by("id").values_list("suite_fingerprint")
    assert offered == [False, True, False]
    assert first == added != changed


@pytest.fixture
def push(ci, agent, rig):
    """Submits the next build against the last one, and hands in a screening block of after."""
    builds = [rig.app(version_code=code) / "app.apk" for code in (1, 2)]
    ci.submit(before=builds[0], after=builds[1])
    agent.finish(measured())

    def push_next(cov, **fields):
        builds.append(rig.app(version_code=len(builds) + 1) / "app.apk")
        ci.submit(before=builds[-2], after=builds[-1], commit=f"c{len(builds)}", **fields)
        values = [200 * (1 + cov * (-1) ** i) + len(builds) / 100 for i in range(10)]
        block = screened().measurements.after[0].model_copy(update={"values": tuple(values)})
        agent.finish(measured(measurements=Measurements(after=(block,))))
        return Series.objects.get().standing

    return push_next


def test_a_lab_that_only_screens_reaches_probation_and_returns(push):
    assert [push(cov=0.3) for _ in range(4)] == ["gating"] * 3 + ["probation"]
    assert [push(cov=0.01) for _ in range(4)] == ["probation"] * 3 + ["gating"]


def test_the_noise_of_stacked_pull_requests_excuses_none_of_them(push):
    assert {push(cov=0.3, pr=number) for number in range(1, 6)} == {"gating"}


def test_blocks_of_a_scenario_that_was_compiled_differently_are_not_mixed(ci, agent):
    for compiled in ({}, {"open_chat": "verify"}):
        ci.submit()
        conditions = CONDITIONS.model_copy(update={"scenario_compilation": compiled})
        agent.finish(measured(conditions=conditions))
    ci.submit()
    work = agent.take().work
    assert work.stored_compilation == {"open_chat": "verify"}
    assert work.stored == measured().measurements.before
