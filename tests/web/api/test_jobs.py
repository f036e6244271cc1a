import hashlib
import json

import pytest

from analysis.models import Revision
from devices.mock.bundle import pack_mocks
from devices.virtual.app.build import AppOptions, write_app
from scheduler.models import Build, Job
from tests.callers import at_once, measured, phone

STUB = json.dumps({"request": {"method": "GET", "url": "/me"}, "response": {"status": 200}})


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_job_goes_from_the_queue_to_a_verdict(ci, agent):
    ci.submit()
    job = ci.submit(commit="abc1234")
    assert (job["state"], job["queue_position"]) == ("queued", 2)
    assert job["url"] == f"http://testserver/jobs/{job['id']}/"

    agent.finish(measured())
    lease = agent.take()
    agent.poll(phone("A", "busy"), holding=[lease])
    running = ci.status(job)
    assert (running["state"], running["queue_position"]) == ("running", None)
    assert running["progress"] == {"step": "Measuring open_chat", "done_pct": 40}

    result = measured(slower_pct=25)
    agent.hand_in(lease, result)
    finished = ci.status(job)
    assert (finished["state"], finished["verdict"]) == ("finished", "regressed")
    assert finished["comparison"]["metrics"][0]["change_pct"] == pytest.approx(25, abs=0.5)
    assert finished["comparison"]["conditions"][0]["clocks"] == "locked"
    assert ci.get(f"jobs/{job['id']}/samples/").json() == result.measurements.model_dump(
        mode="json"
    )


def test_the_server_judges_by_the_jobs_suite_and_rule(ci, agent):
    job = ci.submit(suite=("pacegate.toml", b"threshold = 40"), rule="median")
    agent.finish(measured(slower_pct=25))
    comparison = ci.status(job)["comparison"]
    assert (comparison["verdict"], comparison["rule"]) == ("unchanged", "median")


def test_a_stored_build_is_named_by_its_hash_within_its_project_only(ci, pipeline_of, apps):
    ci.submit()
    stored = sha256(apps / "slow/app.apk")
    assert ci.get(f"builds/{stored}/").json()["name"] == "app.apk"
    assert ci.submit(before=stored)["before"] == stored
    assert Build.objects.count() == 2

    stranger = pipeline_of("mail")
    assert stranger.get(f"builds/{stored}/").status_code == 404
    assert "has no stored build" in stranger.offer(before=stored).json()["detail"]


def test_a_flag_is_off_and_then_on_in_one_build(ci, agent, apps):
    ci.submit(before=None, flag="new_list")
    work = agent.take().work
    assert work.before.build == work.after.build == sha256(apps / "slow/app.apk")
    assert (work.before.flags, work.after.flags) == ({"new_list": False}, {"new_list": True})


def test_a_side_may_bring_its_own_tests(ci, agent, apps, tmp_path):
    write_app(tmp_path, AppOptions(needs_login=True))
    ci.submit(tests=apps / "good/tests.apk", after_tests=tmp_path / "tests.apk")
    work = agent.take().work
    assert work.before.tests == sha256(apps / "good/tests.apk")
    assert work.after.tests == sha256(tmp_path / "tests.apk") != work.before.tests


def test_mocks_travel_with_the_job(ci, agent, tmp_path):
    (tmp_path / "me.json").write_text(STUB)
    ci.submit(mocks=tmp_path / "me.json")
    lease = agent.take()
    sent = agent.get(f"agent/attempts/{lease.attempt}/files/{lease.work.mocks}/")
    assert sent.content == pack_mocks([tmp_path / "me.json"])


def test_a_debuggable_build_can_be_allowed_and_the_verdict_says_so(ci, agent, apps):
    job = ci.submit(after=apps / "debuggable/app.apk", allow="debuggable")
    agent.finish(measured())
    assert any("debuggable" in warning for warning in ci.status(job)["comparison"]["warnings"])


def test_a_pipelines_empty_variables_count_as_left_out(ci):
    assert ci.submit(commit="", pr="", branch="", flag="", tests="", rule="")["commit"] is None


REFUSALS = {
    "no APK": ({"after": ("notes.apk", b"hello")}, "notes.apk is"),
    "empty": ({"after": ("app.apk", b"")}, "empty"),
    "one build": ({"after": None}, "needs two builds"),
    "a path as text": ({"after": "app.apk"}, "write @"),
    "two apps": ({"after": "@other/app.apk"}, "two builds of one app"),
    "another app's tests": ({"tests": "@other/tests.apk"}, "com.example.other"),
    "debuggable": ({"after": "@debuggable/app.apk"}, "--allow debuggable"),
    "a flag with two builds": ({"flag": "x"}, "leave out `flag`"),
    "a bad flag": ({"before": None, "flag": "a b"}, "cannot name a flag"),
    "a typo in the suite": ({"suite": ("s.toml", b"treshold = 5")}, "Did you mean `threshold`"),
    "missing mocks": ({"suite": ("s.toml", b"mocks.files = ['a.har']")}, "a.har"),
    "bad mocks": ({"mocks": ("m.har", b"{}")}, "m.har"),
    "a bad commit": ({"commit": "../x"}, "cannot name a commit"),
    "a bad number": ({"pr": "x"}, "`pr`"),
    "an unknown check": ({"allow": "all"}, "`allow`"),
    "an unknown field": ({"comit": "abc"}, "Unknown field `comit`"),
    "a bad label": ({"label": ["sim", "a b"]}, "cannot be a label"),
    "a bad priority": ({"priority": "now"}, "`priority`"),
    "no time at all": ({"run_timeout_s": 0}, "`run_timeout_s`"),
    "a repeated field": ({"commit": ["a", "b"]}, "more than once"),
}


@pytest.mark.parametrize(("fields", "words"), REFUSALS.values(), ids=REFUSALS)
def test_bad_input_is_explained_and_leaves_nothing_stored(ci, apps, tmp_path, fields, words):
    given = {
        name: apps / value[1:] if str(value).startswith("@") else value
        for name, value in fields.items()
    }
    response = ci.offer(**{"commit": "abc1234"} | given)
    assert response.status_code == 400
    assert words in response.json()["detail"]
    assert str(tmp_path) not in response.text
    assert not any(model.objects.exists() for model in (Job, Build, Revision))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_repeated_idempotency_key_gets_the_same_job(ci, apps):
    first = ci.offer(key="k")
    again = ci.offer(key="k", after=sha256(apps / "slow/app.apk"))
    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json()["id"] == first.json()["id"]


def test_an_idempotency_key_is_refused_for_a_different_job(ci, pipeline_of):
    ci.offer(key="k")
    assert ci.offer(key="k", commit="abc").status_code == 409
    assert pipeline_of("mail").offer(key="k", commit="abc").status_code == 201


def test_requests_that_race_with_one_key_make_one_job(ci):
    responses = at_once([lambda: ci.offer(key="k", commit="abc")] * 6)
    assert sorted(response.status_code for response in responses) == [200] * 5 + [201]
    assert {response.json()["id"] for response in responses} == {Job.objects.get().pk}


def test_cancelling_stops_the_agent_and_is_no_pass(ci, agent):
    job = ci.submit()
    lease = agent.take()
    cancelled = ci.post(f"jobs/{job['id']}/cancel/").json()
    assert (cancelled["state"], cancelled["verdict"]) == ("cancelled", "inconclusive")
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == (lease.attempt,)
    assert agent.hand_in(lease, measured()).status_code == 410


def test_cancelling_a_finished_job_keeps_its_verdict(ci, agent):
    job = ci.submit()
    agent.finish(measured(slower_pct=25))
    after = ci.post(f"jobs/{job['id']}/cancel/").json()
    assert (after["state"], after["verdict"]) == ("finished", "regressed")


def test_lists_are_paged_newest_first(ci):
    ci.submit()
    job = Job.objects.get()
    for _ in range(50):
        job.pk = None
        job.save()
    first = ci.get("jobs/").json()
    second = ci.get(first["next"]).json()
    ids = [row["id"] for row in first["results"] + second["results"]]
    assert (len(first["results"]), second["next"]) == (50, None)
    assert ids == list(Job.objects.order_by("-id").values_list("id", flat=True))
