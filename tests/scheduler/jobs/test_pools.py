"""One submission to several phone models."""

import pytest
from django.urls import reverse

from scheduler.models import Job
from tests.callers import PIXEL, measured, phone
from tests.destinations import GitHub

OLD, NEW = "virtual:pixel-4a-android-13", "virtual:pixel-8-android-13"
PHONES = {OLD: phone("A"), NEW: phone("B", profile=PIXEL.model_copy(update={"model": "Pixel 8"}))}
SCENARIO = '[scenarios.open_chat]\nstart = "cold"\n'
BOTH = f'pools = ["{OLD}", "{NEW}"]\n'
HEAD = "a" * 40


def submit(ci, pools=BOTH, **fields):
    place = {"commit": HEAD, "base": "m1", "branch": "topic", "pr": 5}
    return ci.submit(suite=("pacegate.toml", (pools + SCENARIO).encode()), **place | fields)


def merge(ci, pools):
    suite = ("pacegate.toml", (pools + SCENARIO).encode())
    stored = ci.send_form(
        "builds/", after=ci.builds["before"], commit="m1", branch="main", suite=suite
    )
    stored.raise_for_status()


@pytest.fixture
def answer(agent_of):
    agents = {pool: agent_of(report.serial) for pool, report in PHONES.items()}

    def answer_on(pool, slower_pct=0):
        (lease,) = agents[pool].poll(PHONES[pool]).leases
        agents[pool].hand_in(lease, measured(slower_pct)).raise_for_status()
        return lease

    return answer_on


def gate(ci, job):
    status = ci.status(job)
    return status["state"], status["verdict"], status["blocks"]


def test_a_red_on_any_model_is_the_answer_of_every_job_the_status_and_the_comment(
    ci,
    answer,
    connect,
    deliver,
    admin_client,
):
    github = connect(GitHub)
    github.pushes.append(HEAD)
    job = submit(ci, key="once")
    assert [it["pool"] for it in job["pools"]] == [OLD, NEW]
    assert (
        ci.offer(
            key="once",
            suite=("pacegate.toml", (BOTH + SCENARIO).encode()),
            commit=HEAD,
            base="m1",
            branch="topic",
            pr=5,
        ).json()["id"]
        == job["id"]
    )
    assert "pools" not in answer(OLD).work.suite.model_dump()
    deliver()
    assert (gate(ci, job), github.status(HEAD)["state"]) == (("running", None, None), "pending")
    assert ci.status(job)["progress"]["step"].startswith(f"1 of 2 pools done. {NEW}: ")
    answer(NEW, 25)
    deliver()
    for each in Job.objects.values("id"):
        assert gate(ci, each) == ("finished", "regressed", True)
    assert ci.get(f"jobs/{job['id']}/?alone=true").json()["verdict"] == "unchanged"
    assert min(ci.get(f"jobs/{job['id']}/samples/").json()["after"][0]["values"]) == 250
    assert github.status(HEAD)["state"] == "failure"
    assert f"On {NEW}." in github.status(HEAD)["text"]
    (comment,) = github.ours
    assert "| open_chat | unchanged +0.0% | **regressed +25.0%** |" in comment["body"]
    page = admin_client.get(reverse("job", args=[job["id"]])).text
    assert ("Regressed +25.0%" in page, f"blocked on {NEW}" in page) == (True, True)


def test_a_model_that_never_answers_is_no_verdict_and_alone_is_run_again(
    ci, answer, agent_of, sweep_after, settings
):
    agent_of("B").poll(PHONES[NEW])
    job = submit(ci)
    answer(OLD)
    sweep_after(settings.QUEUE_TIMEOUT_S + 1)
    assert gate(ci, job) == ("finished", "inconclusive", True)
    commit = ci.get(f"commits/{HEAD}/").json()
    assert (commit["pending"], commit["blocks"]) == (False, True)
    again, repeat = (ci.post(f"jobs/{job['id']}/rerun/").json() for _ in range(2))
    assert again["id"] == repeat["id"]
    assert [it.pool for it in Job.objects.filter(state__in=Job.OPEN)] == [NEW]
    answer(NEW)
    assert gate(ci, job) == gate(ci, again) == ("finished", "unchanged", False)
    assert ci.get(f"commits/{HEAD}/").json()["blocks"] is False


def test_one_acceptance_and_its_withdrawal_hold_for_all_models(ci, answer, admin_client):
    job = submit(ci)
    answer(OLD, 25)
    answer(NEW, 80)
    stored = Job.objects.get(pool=OLD).comparison_id
    for page, blocks in (("accept", False), ("withdraw", True)):
        admin_client.post(reverse(page, args=[stored]), {"reason": "Worth it."})
        assert [it["blocks"] for it in ci.status(job)["pools"]] == [blocks] * 2
        assert ci.get(f"commits/{HEAD}/").json()["blocks"] is blocks


def test_a_push_supersedes_and_a_cancellation_ends_every_models_job(ci):
    first = submit(ci)
    second = submit(ci, f'pools = ["{OLD}", "another"]\n', commit="b" * 40)
    assert [it["state"] for it in ci.status(first)["pools"]] == ["cancelled"] * 2
    assert ci.status(first)["superseded_by"]
    ci.post(f"jobs/{second['id']}/cancel/")
    assert not Job.objects.filter(state__in=Job.OPEN)


@pytest.mark.parametrize(
    ("proposed", "fields", "setting"),
    [
        (f'pools = ["{OLD}"]\n', {}, "pools"),
        ("", {}, "pools"),
        ("", {"pool": OLD}, "pools"),
        (f'[pools."{OLD}"]\n[pools."{NEW}"]\nthreshold = 50\n', {}, "threshold"),
        (BOTH, {}, "threshold"),
    ],
)
def test_a_pull_request_cannot_drop_a_model_or_loosen_it(ci, answer, proposed, fields, setting):
    merge(ci, f'[pools."{OLD}"]\n[pools."{NEW}"]\nthreshold = 4\n')
    job = submit(ci, proposed, **fields)
    answer(OLD, 7)
    answer(NEW, 7)
    status = ci.status(job)
    assert [it["verdict"] == "regressed" for it in status["pools"]] == [False, True]
    assert [it["setting"] for it in status["comparison"]["loosened"]] == [setting]


def test_naming_one_phone_for_a_suite_with_pools_is_refused(ci):
    refusal = ci.offer(suite=("pacegate.toml", BOTH.encode()), pool=OLD)
    assert (refusal.status_code, Job.objects.count()) == (400, 0)
    assert "Leave out --pool" in refusal.text
