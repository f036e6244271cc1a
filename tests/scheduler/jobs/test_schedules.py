"""Scenarios that are for pull requests, the main branch or the night alone."""

from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.errors import BadInput
from analysis.models import Point, Project
from analysis.stats.comparison import Failure, Unjudged
from analysis.stats.gate.verdicts import compare
from analysis.stats.samples import Measurements
from devices.virtual.app.build import AppOptions, write_app
from scheduler.jobs.derived.nightly import schedule_nightly_runs
from scheduler.jobs.derived.pairs import plan_pair
from scheduler.jobs.finalize import fail, finalize
from scheduler.models import Bisection, Delivery, Job, NightlySuite, Priority
from scheduler.outbox.notices import notice_of
from scheduler.storage.retention import expired_files
from tests.branches import Branch
from tests.callers import measured
from tests.destinations import Webhook


def suite(top="", **schedules):
    tables = (
        f'[scenarios.{name}]\nstart = "cold"\n' + (f"schedule = {when!r}\n" if when else "")
        for name, when in schedules.items()
    )
    return "pacegate.toml", (top + "".join(tables)).encode()


MIXED = suite(always=None, request="pull_request", merged="main", soak="nightly")
PULL_REQUEST = {"commit": "p1", "base": "m0", "branch": "topic", "pr": 5}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    for number in range(5):
        write_app(folder / str(number), AppOptions(version_code=10 + number))
    return [folder / str(number) / "app.apk" for number in range(5)]


@pytest.fixture
def merge(ci, builds):
    def store(number, its_suite=MIXED, **fields):
        place = {"commit": f"m{number}", "branch": "main"}
        place |= {"ancestry": f"m{number} m{number - 1}"} if number else {}
        form = {"after": builds[number], "suite": its_suite, **place}
        ci.send_form("builds/", **form | fields).raise_for_status()

    return store


def night(number):
    """Returns the jobs that two sweeps of that night queue."""
    known = list(Job.objects.values_list("pk", flat=True))
    for _ in range(2):
        schedule_nightly_runs(timezone.now() + timedelta(days=number))
    return list(Job.objects.exclude(pk__in=known).order_by("id"))


@pytest.mark.parametrize(
    ("place", "due"),
    [
        (PULL_REQUEST, ["always", "request"]),
        ({"commit": "m1", "base": "m0", "branch": "main"}, ["always", "merged"]),
        ({"commit": "t1", "base": "m0", "branch": "topic"}, ["always", "request", "merged"]),
        ({}, ["always", "request", "merged", "soak"]),
    ],
)
def test_a_job_measures_what_is_scheduled_and_misses_nothing_else(ci, agent, merge, place, due):
    merge(0)
    job, lease = ci.submit(suite=MIXED, **place), agent.take()
    assert sorted(lease.work.suite.scenarios) == sorted(due)
    assert "schedule" not in lease.work.model_dump_json()
    agent.hand_in(lease, measured(0, due))
    assert ci.status(job)["verdict"] == "unchanged"


def test_a_pull_request_cannot_move_a_scenario_to_the_night(ci, agent, merge):
    merge(0, suite(open_chat=None))
    job = ci.submit(suite=suite(open_chat="nightly"), **PULL_REQUEST)
    agent.finish(measured(25))
    comparison = ci.status(job)["comparison"]
    assert comparison["verdict"] == "regressed"
    assert [(it["setting"], it["proposed"]) for it in comparison["loosened"]] == [
        ("schedule", "[nightly]")
    ]
    assert not NightlySuite.objects.exists()


def test_a_commit_with_nothing_scheduled_uses_no_phone(ci, merge):
    merge(0, only_nightly := suite(soak="nightly"))
    status = ci.status(ci.submit(suite=only_nightly, **PULL_REQUEST))
    assert (status["verdict"], status["attempts"]) == ("unchanged", [])
    assert "schedules no scenario" in status["comparison"]["sentence"]
    with pytest.raises(BadInput, match="no suite to run"):
        plan_pair(Project.objects.get(), "m0", "p1")


def test_imported_results_need_not_have_what_is_not_scheduled(ci):
    main = Branch(ci)
    main.suite = suite(open_chat=None, soak="nightly")[1].decode()
    main.send(commit="m0", branch="main")
    assert main.send(**PULL_REQUEST)["verdict"] == "unchanged"


def test_the_night_measures_the_days_commits_once_and_bisects_without_blaming_the_last(
    ci,
    agent,
    merge,
    connect,
    sweep_after,
    builds,
):
    connect(Webhook)
    for number in (0, 1, 3, 2):  # The pipeline of m2 ends last.
        merge(number)
    ci.send_form("builds/", after=builds[4], suite=MIXED, commit="t1", branch="topic")
    assert night(0) == []
    (job,) = night(1)
    assert (job.commits, job.priority) == (["m0", "m1", "m2", "m3"], Priority.BACKGROUND)
    assert list(job.work.suite.scenarios) == ["soak"]
    assert ci.get("commits/m3/").json()["pending"] is False
    agent.finish(measured(25, ["soak"]))
    assert ci.get("commits/m3/").json()["verdict"] is None
    assert [it.commit for it in Point.objects.all()] == ["m3"]
    assert notice_of(Delivery.objects.get(event="result.red")).title == "chat: nightly red, soak"
    sweep_after(0)
    while step := Job.objects.filter(kind="bisection", state__in=Job.OPEN).first():
        before, after = step.commits
        agent.finish(measured(25 if before < "m2" <= after else 0, ["soak"]))
        sweep_after(0)
    assert Bisection.objects.get().conclusion.confirmed == ("m2",)
    assert night(2) == []
    merge(4)
    assert [it.commits for it in night(9)] == [["m3", "m4"]]


def test_a_night_without_a_verdict_is_made_up_for_on_each_pool(ci, agent, merge):
    pools = ["virtual:pixel-4a-android-13", "away"]
    for number in (0, 1):
        merge(number, its_suite := suite(f"pools = {pools}\n", soak="nightly"))
    jobs = {it.pool: it for it in night(1)}
    agent.finish(measured(0, ["soak"]))
    ci.post(f"jobs/{jobs['away'].pk}/cancel/")
    merge(2, its_suite)
    assert {it.pool: it.base for it in night(2)} == {pools[0]: "m1", "away": "m0"}


@pytest.mark.parametrize("cause", ["lab", "noise"])
def test_a_night_without_a_verdict_tells_the_owners_and_keeps_its_base(ci, merge, connect, cause):
    connect(Webhook, name="soak-team"), connect(Webhook, name="others")
    text = suite(soak="nightly")[1] + b'channel = "soak-team"\n[scenarios.day]\nstart = "hot"\n'
    for number in (0, 1):
        merge(number, owned := ("pacegate.toml", text + b'channel = "others"'))
    (job,) = night(1)
    gap = Unjudged(scenario="soak", metric="duration", reason="Too noisy.", owner="noise")
    if cause == "lab":
        fail(job, Failure(kind="lab", message="No phone came."), timezone.now())
    else:
        finalize(job, compare(Measurements(), job.work.policy, unjudged=[gap]), timezone.now())
    delivery = Delivery.objects.get()
    notice = notice_of(delivery)
    assert (delivery.destination.name, notice.title) == (
        "soak-team",
        "chat: no verdict at night, soak",
    )
    assert notice.text.startswith("No phone came." if cause == "lab" else "Too noisy.")
    merge(2, owned)
    assert [it.base for it in night(2)] == ["m0"]


def test_the_night_keeps_its_mocks_and_its_base_from_retention(ci, merge, settings):
    settings.KEEP_BUILDS_DAYS = settings.KEEP_ARTEFACTS_DAYS = 1
    with_mocks = suite('[mocks]\nfiles = ["api.json"]\n', soak="nightly")
    stub = b'{"request": {"url": "/a"}, "response": {"status": 200}}'
    for number in range(3):
        merge(number, with_mocks, mocks=("api.json", stub))
    expired = {it.sha256 for it in expired_files(timezone.now() + timedelta(days=9))}
    (job,) = night(9)
    assert (job.base, len(job.work.files)) == ("m0", 3)
    assert expired
    assert not expired & set(job.work.files)


def test_merging_a_suite_without_nightly_scenarios_ends_the_nights(merge):
    merge(0)
    merge(1)
    merge(2, suite(always=None))
    assert night(1) == []


@pytest.mark.parametrize(("merged", "verdict"), [("main", "unchanged"), (None, "inconclusive")])
def test_an_import_may_lack_only_what_its_base_does_not_schedule_for_it(ci, merged, verdict):
    for name in ("open_chat", "search"):
        main = Branch(ci, scenario=name)
        main.suite = suite(open_chat=None, search=merged)[1].decode()
        main.send(commit="m0", branch="main")
    after, proposed = Branch(ci).samples(200), suite(open_chat=None, search="main")
    reply = ci.send_form("comparisons/", after=after, suite=proposed, **PULL_REQUEST)
    assert reply.json()["verdict"] == verdict
