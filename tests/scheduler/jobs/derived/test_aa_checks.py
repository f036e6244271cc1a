from datetime import timedelta

import pytest
from django.db.models import F
from scipy.stats import binomtest

from scheduler.models import Attempt, Job
from scheduler.storage.files import stored_path
from tests.callers import measured, phone


def checks(ci):
    return ci.get("jobs/", params={"kind": "aa"}).json()["results"]


def pass_time(**how_long):
    Job.objects.update(created_at=F("created_at") - timedelta(**how_long), idempotency_key="")
    Attempt.objects.update(ended_at=F("ended_at") - timedelta(**how_long))


@pytest.fixture
def quiet_lab(ci, agent):
    ci.submit(commit="abc1234", branch="main", allow="erase")
    agent.finish(measured())
    pass_time(hours=1)
    agent.poll(phone("A"))


def test_identical_sides_need_no_phone_and_the_commit_gets_its_verdict(ci, apps):
    job = ci.submit(after=apps / "good/app.apk", commit="abc1234")
    assert (job["state"], job["verdict"], job["attempts"]) == ("finished", "unchanged", [])
    assert ci.get("commits/abc1234/").json()["verdict"] == "unchanged"


@pytest.mark.parametrize(
    "fields", [{"aa": "true"}, {"before_tests": "good", "after_tests": "slow"}]
)
def test_one_build_is_measured_when_asked_or_when_its_tests_differ(ci, apps, rig, fields):
    tests = {"good": apps / "good/tests.apk", "slow": rig.app(min_sdk=27) / "tests.apk"}
    fields = {name: tests.get(value, value) for name, value in fields.items()}
    assert ci.submit(after=apps / "good/app.apk", **fields)["state"] == "queued"


def test_pull_requests_go_first_and_positions_say_so(ci, agent):
    jobs = ci.submit(commit="b1"), ci.submit(commit="p1", pr=1), ci.submit(commit="p2", pr=2)
    assert [job["priority"] for job in jobs] == ["branch", "pull_request", "pull_request"]
    assert [ci.status(job)["queue_position"] for job in jobs] == [3, 1, 2]
    assert agent.take().job == str(jobs[1]["id"])


def test_an_idle_phone_checks_the_latest_build_and_no_commit_is_touched(
    ci, agent, quiet_lab, sweep_after, admin_client
):
    commits = ci.get("commits/").json()
    for red_pct in (25, 0, 0):
        sweep_after(0)
        sweep_after(0)
        lease = agent.take()
        assert (lease.work.before, lease.work.stored) == (lease.work.after, ())
        assert not lease.work.allow
        agent.hand_in(lease, measured(red_pct))
        pass_time(hours=7)
    assert [(job["priority"], job["commit"]) for job in checks(ci)] == [("background", None)] * 3
    assert ci.get("commits/").json() == commits

    rate = ci.get("false-alarms/").json()
    assert (rate["jobs"], rate["false_alarms"], rate["virtual"]) == (3, 1, True)
    expected = binomtest(1, 3).proportion_ci(method="wilson")
    assert rate["interval_pct"] == pytest.approx([100 * end for end in expected], abs=0.01)
    assert "False alarms: 33.3%" in admin_client.get("/devices/").text


def test_a_project_whose_build_is_gone_does_not_stop_the_checks_of_others(
    ci, pipeline_of, agent, apps, sweep_after
):
    lost, other = ci.submit(), pipeline_of("mail")
    other.submit(before=None, after=apps / "other/app.apk", flag="new_list")
    for _ in range(2):
        agent.finish(measured())
    stored_path(lost["after"]).unlink()
    pass_time(hours=1)
    sweep_after(0)
    assert (len(checks(ci)), len(checks(other))) == (0, 1)


def test_without_checks_there_is_no_rate(ci):
    assert ci.get("false-alarms/").json()["rate_pct"] is None


def test_a_pool_is_checked_once_a_period(ci, agent, quiet_lab, sweep_after):
    sweep_after(0)
    agent.finish(measured())
    pass_time(hours=5)
    sweep_after(0)
    assert len(checks(ci)) == 1


@pytest.mark.parametrize(("every_s", "quiet_for"), [(0, 60), (3600, 1), (3600, 8 * 24 * 60)])
def test_no_check_runs_when_off_or_in_a_busy_or_abandoned_lab(
    ci, agent, settings, sweep_after, every_s, quiet_for
):
    settings.AA_EVERY_S = every_s
    ci.submit()
    agent.finish(measured())
    pass_time(minutes=quiet_for)
    sweep_after(0)
    assert checks(ci) == []


def test_a_check_makes_way_only_for_a_job_that_needs_its_phone(ci, agent, quiet_lab, sweep_after):
    sweep_after(0)
    lease = agent.take()
    ci.submit(serial="elsewhere")
    sweep_after(0)
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == ()
    job = ci.submit()
    sweep_after(0)
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == (lease.attempt,)
    assert agent.take().job == str(job["id"])
    assert ci.get("false-alarms/").json()["jobs"] == 0
