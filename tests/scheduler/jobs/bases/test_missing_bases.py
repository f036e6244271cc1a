"""A pull request whose base has no build waits for it, or answers only for its own change."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.errors import BadInput
from analysis.models import Project
from scheduler.jobs.bases.waiting import follow_bases
from scheduler.models import Job
from scheduler.outbox.comments import render_comment
from scheduler.outbox.commit_state import CheckState
from scheduler.tasks.sweep import sweep
from tests.callers import measured
from tests.served import run


def test_the_first_submission_is_stored_and_says_what_happens_next(new_team):
    team = new_team
    adoption = team.propose(1, {"app/A.kt": 0})
    done = team.invoke(adoption, "--wait")
    assert done.exit_code == 0
    assert "later commits are compared" in json.loads(done.stdout)["sentence"]
    merged = team.merge(1)
    assert team.judge(merged) == "unchanged"
    assert team.judge(team.propose(2, {"app/B.kt": 30})) == "regressed"
    assert team.judge(merged) == "unchanged"


def test_a_request_waits_for_its_base_and_is_compared_with_it(team, admin_client):
    base = team.push({"app/A.kt": 30})
    request = team.propose(1, {"app/B.kt": 0})
    job = team.submit(request)
    team.measure()
    assert (team.outcome(request), job.attempts.count()) == ("pending", 0)
    assert "Waiting for the build of its base" in admin_client.get(f"/jobs/{job.pk}/").text
    assert "is queued. Waiting for the build of its base" in run("status", job.pk).stdout
    assert (team.judge(base), team.outcome(request)) == ("regressed", "unchanged")
    assert team.check(request).answers[0].comparison.stand_in is None


def test_a_late_base_still_holds_a_request_to_its_suite(team):
    suite = '[scenarios.cold_start]\nstart = "cold"\nthreshold = {}'
    base = team.push({"pacegate.toml": suite.format(5), "app/A.kt": 0})
    request = team.propose(1, {"pacegate.toml": suite.format(50), "app/B.kt": 8})
    team.submit(request)
    team.judge(base)
    assert team.outcome(request) == "regressed"


@pytest.mark.parametrize("waited_s", [0, 1801])
def test_a_late_base_still_holds_a_request_to_its_pools(team, waited_s):
    suite = 'pools = ["virtual:pixel-4a-android-13"{}]\n[scenarios.cold_start]\nstart = "cold"'
    base = team.push({"pacegate.toml": suite.format(', "away"'), "app/A.kt": 0})
    request = team.propose(1, {"pacegate.toml": suite.format(""), "app/B.kt": 0})
    team.submit(request)
    team.measure(later_s=waited_s)
    team.submit(base)
    follow_bases(timezone.now())
    jobs = Job.objects.filter(pull_request=1, state__in=Job.OPEN).order_by("id")
    assert [it.pool for it in jobs[0].on_each_pool()] == ["virtual:pixel-4a-android-13", "away"]
    assert [it.setting for it in jobs[1].work.loosened] == ["pools"]
    assert {it.attempts.count() for it in jobs} == {1}


def test_what_a_late_base_dropped_from_its_suite_blocks_no_request(team):
    suite = 'pools = ["virtual:pixel-4a-android-13"{}]\n[scenarios.cold_start]\nstart = "cold"\n{}'
    older = suite.format(', "retired"', '[scenarios.dropped]\nstart = "hot"')
    team.invoke(team.push({"pacegate.toml": older, "app/A.kt": 0}), "--store")
    base = team.push({"pacegate.toml": suite.format("", ""), "app/B.kt": 0})
    request = team.propose(1, {"app/C.kt": 0})
    job = team.submit(request, base_wait_s=0)
    team.agent.finish(measured(0, ["cold_start"]))
    sweep(timezone.now() + timedelta(days=1))
    assert [it.blocks for it in team.check(request).answers] == [True, True]
    team.invoke(base, "--store")
    team.measure()
    assert team.check(request).state is CheckState.PASSED
    assert run("wait", job.pk).exit_code == 0


def test_a_later_push_ends_the_wait_of_the_one_before(team):
    team.push({"app/A.kt": 0})
    old = team.submit(team.propose(1, {"app/B.kt": 0}))
    new = team.submit(team.propose(1, {"app/C.kt": 0}))
    old.refresh_from_db()
    assert (old.superseded_by, old.base_due_at, new.is_open) == (new, None, True)


def test_after_the_limit_the_nearest_ancestor_stands_in_and_the_status_says_so(team):
    team.push({"app/A.kt": 0})
    request = team.propose(1, {"app/B.kt": 0})
    team.submit(request)
    team.measure(later_s=1700)
    assert team.outcome(request) == "pending"
    team.measure(later_s=1801)
    check = team.check(request)
    assert check.state is CheckState.PASSED
    assert check.description.startswith(f"[Against {team.first.commit[:7]}")
    assert "1 commit behind it" in render_comment(check)


@pytest.mark.parametrize("why", ["old", "skip ci", "skipped"])
def test_a_base_that_is_not_on_its_way_is_not_waited_for(team, monkeypatch, why):
    if why == "old":
        monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    base = team.push({"notes.md": 1}, f"Write [{why}]")
    if why == "skipped":
        team.submit(base, skip="docs only", after=None)
    assert team.judge(team.propose(1, {"app/B.kt": 0})) == "unchanged"


@pytest.mark.parametrize(
    ("between", "own", "at_first", "at_last"),
    [
        (30, 0, "inconclusive", "unchanged"),
        (0, 30, "inconclusive", "regressed"),
        (-25, 30, "unchanged", "regressed"),
    ],
)
def test_what_unmeasured_commits_leave_in_doubt_is_settled_when_the_base_comes(
    team, between, own, at_first, at_last
):
    Project.objects.update(no_verdict_blocks=False)
    base = team.push({"app/A.kt": between})
    request = team.propose(1, {"app/B.kt": own})
    assert team.judge(request, base_wait_s=0) == at_first
    assert team.check(request).blocks == (at_first == "inconclusive")
    team.invoke(base, "--store")
    team.measure()
    assert [it.outcome for it in team.check(request).answers] == [at_last]
    assert Job.objects.filter(pull_request=1).count() == 2


@pytest.mark.parametrize(
    ("between", "own", "outcome"),
    [(30, 0, "unchanged"), (30, 20, "regressed"), (-25, 30, "regressed"), (0, 20, "regressed")],
)
def test_what_pull_requests_measured_in_between_is_taken_out(team, between, own, outcome):
    team.judge(team.propose(1, {"app/A.kt": between}))
    team.judge(team.push({"app/Other.kt": 0}))
    team.merge(1)
    request = team.propose(2, {"app/B.kt": own})
    assert team.judge(request, base_wait_s=0) == outcome
    [answer] = team.check(request).answers
    assert answer.comparison.stand_in.unmeasured == 0
    assert answer.comparison.metrics[0].change_pct == pytest.approx(own, abs=0.5)


def test_reverting_a_gain_that_main_never_built_does_not_pass_as_the_same_build(team):
    team.judge(team.propose(1, {"app/A.kt": -25}))
    team.judge(team.push({"app/Other.kt": 0}))
    revert = team.propose_revert(2, team.merge(1).commit)
    assert team.judge(revert, base_wait_s=0) == "inconclusive"


def test_a_trial_merge_serves_as_the_build_of_the_commit_that_merged_it(team):
    merged = team.submit(team.propose(1, {"app/A.kt": 30}))
    team.merge(1)
    job = team.submit(team.propose(2, {"app/B.kt": 0}))
    assert (job.before, job.base_due_at, job.base_search.stand_in) == (merged.after, None, None)


@pytest.mark.one_database
@pytest.mark.parametrize(("own", "outcome"), [(0, "unchanged"), (25, "regressed")])
def test_a_stacked_request_is_not_excused_by_what_main_has_since_lost(team, own, outcome):
    team.propose(1, {"app/A.kt": 20})
    team.judge(team.push({"app/Other.kt": 25}))
    lower, upper = team.pull_request(1), team.propose(2, {"app/B.kt": own}, target="topic-1")
    team.submit(upper)
    assert (team.judge(lower), team.outcome(upper)) == ("regressed", outcome)


def test_with_no_stored_ancestor_there_is_no_verdict_and_no_wait_for_ever(ci, apps, sweep_after):
    ci.send_form("builds/", after=apps / "good/app.apk", commit="unrelated")
    request = {"before": None, "commit": "change", "base": "base", "pr": 7, "key": "step-1"}
    job = ci.submit(**request)
    sweep_after(1801)
    ended = ci.status(job)
    assert (ended["verdict"], ended["blocks"]) == ("inconclusive", True)
    assert "--store --after APK --commit base" in ended["comparison"]["sentence"]
    ci.send_form("builds/", after=apps / "slow/app.apk", commit="base")
    assert ci.offer(**request).json()["id"] == job["id"]
    sweep_after(1802)
    assert ci.get("commits/change/").json()["verdict"] == "unchanged"


def test_a_late_base_that_cannot_be_compared_ends_the_job(ci, apps, sweep_after):
    ci.send_form("builds/", after=apps / "good/app.apk", commit="unrelated")
    job = ci.submit(before=None, tests=apps / "slow/tests.apk", commit="change", base="base", pr=7)
    ci.send_form("builds/", after=apps / "good/app.apk", commit="base")
    sweep_after(1)
    assert "no test APK" in ci.status(job)["comparison"]["sentence"]


def test_a_base_that_somebody_names_outside_a_pull_request_has_no_stand_in(team):
    base = team.push({"app/A.kt": 0})
    with pytest.raises(BadInput, match="no stored build"):
        team.invoke(team.push({"app/B.kt": 0}), f"--base={base.commit}")
