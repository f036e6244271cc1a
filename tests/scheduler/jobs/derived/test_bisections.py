import pytest
from django.utils import timezone

from analysis.history.culprits import culprits_at
from analysis.models import Alert, Project, Series
from scheduler.jobs.derived.pairs import measure_pair
from scheduler.models import Bisection, Delivery
from scheduler.outbox.notices import notice_of
from tests.callers import measured
from tests.rig import COLD_START

SUITE = ("pacegate.toml", f'record = "never"\n{COLD_START}'.encode())
MISSING, BROKEN = "missing", "broken"


@pytest.fixture
def push(ci, rig):
    """Stores c1, c2... each slower than c0 by the given percent, and submits the last."""

    def app(number, slower):
        fault = {"crash": {"cold_start"}} if slower == BROKEN else {"slow": {"cold_start": slower}}
        return rig.app(version_code=number + 1, **fault) / "app.apk"

    def push(*commits, **fields):
        for number, slower in enumerate((0, *commits[:-1])):
            if slower != MISSING:
                ci.send_form("builds/", after=app(number, slower), commit=f"c{number}")
        last = len(commits)
        ancestry = " ".join(f"c{number}" for number in range(last, -1, -1))
        place = {"commit": f"c{last}", "base": "c0", "branch": "main", "ancestry": ancestry}
        after = app(last, commits[-1])
        return ci.submit(before=None, after=after, **place | {"suite": SUITE} | fields)

    return push


@pytest.fixture
def bisected(ci, rig, measure_on, sweep_after):
    def run(job):
        virtual = rig.lab.add("pixel4a")
        while measure_on(virtual):
            sweep_after(0)
            sweep_after(0)
        (pk,) = ci.status(job)["bisections"]
        return ci.get(f"bisections/{pk}/").json()

    return run


@pytest.mark.one_database
def test_the_culprit_is_found_past_a_missing_and_a_broken_build(ci, push, bisected, admin_client):
    job = push(MISSING, 0, BROKEN, 0, 30, 30)
    bisection = bisected(job)
    assert (bisection["state"], bisection["conclusion"]["confirmed"]) == ("finished", ["c5"])
    steps = [(step["before"], step["after"], step["verdict"]) for step in bisection["steps"]]
    assert (steps[0], steps[-1]) == (("c0", "c3", "failed"), ("c4", "c5", "regressed"))
    assert len(set(steps)) == len(steps)
    verdicts = {it["commit"]: it["verdict"] for it in ci.get("commits/").json()["results"]}
    assert {commit for commit, verdict in verdicts.items() if verdict} == {"c6"}
    assert "c5 is the culprit" in admin_client.get(job["url"]).text
    assert "made cold_start worse" in admin_client.get("/projects/chat/commits/c5/").text


def test_a_step_alert_names_the_culprit_of_its_batch_once_that_is_found(
    ci, push, bisected, admin_client
):
    bisected(push(0, 30, 30))
    series = Series.objects.get(metric__name=Bisection.objects.get().metric)
    step = {"kind": "step", "commit": "c3", "last_commit": "c3", "before": 100, "after": 130}
    alert = Alert.objects.create(project=series.metric.scenario.project, series=series, **step)
    shown = ci.get(f"alerts/{alert.pk}/").json()
    assert (shown["commit"], shown["culprits"]) == ("c3", ["c2"])
    assert shown["sentence"].endswith("at c2, found by bisection.")
    assert shown["sentence"] in admin_client.get("/projects/chat/").text
    for page in ("/projects/chat/alerts/", shown["url"]):
        assert 'commits/c2/">See c2</a>' in admin_client.get(page).text
    notice = notice_of(Delivery(event=Delivery.Event.ALERT_OPENED, subject_id=alert.pk))
    assert shown["sentence"] in notice.text
    assert notice.facts["alert"]["culprits"] == ["c2"]
    assert culprits_at(series, ["c1", "c3"]) == {"c3": ("c2",)}
    Bisection.objects.update(scenario="another")
    assert ci.get(f"alerts/{alert.pk}/").json()["sentence"].endswith("at c3.")


@pytest.mark.one_database
def test_two_culprits_are_both_named(push, bisected):
    conclusion = bisected(push(30, 30, 70))["conclusion"]
    assert (conclusion["kind"], conclusion["confirmed"]) == ("range", ["c1", "c3"])


@pytest.fixture
def red(push, agent, sweep_after):
    def run(*commits, **fields):
        job = push(*commits, **fields)
        agent.finish(measured(25, ["cold_start"]))
        sweep_after(0)
        return job

    return run


def test_a_step_need_not_bring_the_suites_other_scenarios(ci, agent, push, sweep_after):
    push(0, 30, suite=("pacegate.toml", SUITE[1] + b"[scenarios.warm]\nstart = 'warm'\n"))
    agent.finish(measured(25, ["cold_start", "warm"]))
    sweep_after(0)
    lease = agent.take()
    agent.hand_in(lease, measured(0, lease.work.only))
    assert ci.status({"id": lease.job})["verdict"] == "unchanged"


def test_a_step_measures_one_scenario_in_the_same_pool_after_all_other_work(ci, agent, red):
    red(0, 0)
    (step,) = ci.get("jobs/", params={"kind": "bisection"}).json()["results"]
    branch_job = ci.submit()
    assert [ci.status(job)["queue_position"] for job in (branch_job, step)] == [1, 2]
    agent.finish(measured())
    work = agent.take().work
    assert (work.only, work.stored, work.suite.record) == (("cold_start",), (), "never")
    assert (
        Bisection.objects.get().steps.get().pool == ci.get("devices/").json()["results"][0]["pool"]
    )


def test_an_open_step_does_not_stand_in_for_a_pair_that_someone_asks_for(red):
    red(0, 0)
    step = Bisection.objects.get().steps.get()
    assert measure_pair(step.project, *step.commits, timezone.now()).kind == "change"


def test_leave_to_erase_does_not_pass_to_a_pair_that_may_land_on_any_phone(red):
    red(0, 0, allow=["erase", "debuggable"], serial="A")
    job = measure_pair(Project.objects.get(), "c0", "c1", timezone.now())
    assert (job.serial, job.work.allow) == ("", {"debuggable"})


@pytest.mark.parametrize(("serial", "allowed"), [("", set()), ("A", {"erase"})])
def test_leave_to_erase_passes_to_a_step_only_on_the_phone_that_the_job_named(red, serial, allowed):
    red(0, 0, allow="erase", serial=serial)
    step = Bisection.objects.get().steps.get()
    assert (step.serial, step.work.allow) == (serial, allowed)


@pytest.mark.parametrize(("automatic", "fields"), [(0, {}), (3, {"pr": 7})])
def test_a_request_starts_one_where_none_starts_by_itself(ci, red, settings, automatic, fields):
    settings.AUTO_BISECTIONS = automatic
    job = red(0, 0, **fields)
    assert ci.status(job)["bisections"] == []
    first, again = (ci.send_form("bisections/", job=job["id"]) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert [step["after"] for step in first.json()["steps"]] == ["c1"]


def test_cancelling_a_step_ends_it_and_the_button_takes_it_up(ci, red, admin_client, sweep_after):
    job = red(0, 0)
    ci.post(f"jobs/{Bisection.objects.get().steps.get().pk}/cancel/")
    sweep_after(0)
    assert Bisection.objects.get().state == "cancelled"
    assert "Bisect cold_start" in admin_client.get(job["url"]).text
    page = admin_client.post(f"/jobs/{job['id']}/bisect/", {"scenario": "cold_start"}, follow=True)
    assert "Searching 2 commits" in page.text


def test_a_range_narrows_once_its_missing_build_is_stored(ci, red, apps):
    job = red(MISSING, 0)
    assert ci.send_form("bisections/", job=job["id"]).json()["conclusion"]["kind"] == "range"
    ci.send_form("builds/", after=apps / "slow/app.apk", commit="c1")
    assert ci.send_form("bisections/", job=job["id"]).json()["state"] == "running"


def test_a_commit_with_the_good_build_is_cleared_without_a_phone(ci, red, apps, sweep_after):
    job = red(MISSING, 0)
    ci.send_form("builds/", after=job["before"], commit="c1")
    ci.send_form("bisections/", job=job["id"])
    sweep_after(0)
    steps = ci.get(f"bisections/{Bisection.objects.get().pk}/").json()["steps"]
    assert [(step["before"], step["verdict"]) for step in steps] == [
        ("c0", "unchanged"),
        ("c1", None),
    ]


def test_what_cannot_be_bisected_is_refused_with_the_reason(ci, pipeline_of, agent, red):
    def reason(job, caller=ci, **fields):
        return caller.send_form("bisections/", job=job["id"], **fields).json()["detail"]

    green = ci.submit()
    assert "no verdict yet" in reason(green)
    agent.finish(measured(0, ["cold_start"]))
    assert "Nothing regressed" in reason(green)
    assert "are unknown" in reason(red(0, 0, commit="c9", ancestry="c9 c8"))
    assert "none to rule out" in reason(red(0))
    job = red(0, 0)
    assert "Choose from cold_start" in reason(job, scenario="search")
    assert "has no job" in reason(job, pipeline_of("mail"))
    assert pipeline_of("mail").get("bisections/").json()["results"] == []
