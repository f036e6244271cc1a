from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from devices.models import Device, Host
from devices.protocol.messages import Heartbeat, Poll, Progress
from scheduler.dispatch.leases import answer_poll, revoke_lease
from scheduler.models import Attempt, Job
from scheduler.tasks.sweep import sweep
from tests.callers import LAB_FAULT, PIXEL, measured, phone

UNROOTED = type(PIXEL)(**dict(PIXEL) | {"root": "none"})


def failure_of(ci, job):
    (failure,) = ci.status(job)["comparison"]["failures"]
    return failure["kind"], failure["message"]


def test_a_job_waits_for_its_labels_and_root_without_holding_up_the_next(ci, agent):
    picky, plain = ci.submit(label=["sim", ""], root=True), ci.submit()
    phones = phone("A"), phone("B", profile=UNROOTED, labels=["sim"])
    assert [it.job for it in agent.poll(*phones).leases] == [str(plain["id"])]
    (lease,) = agent.poll(*phones, phone("C", labels=["sim"])).leases
    assert (lease.job, lease.serial, picky["labels"]) == (str(picky["id"]), "C", ["sim"])


@pytest.mark.parametrize(
    ("change", "takes_named"),
    [
        ({"duty": "reserved"}, True),
        ({"duty": "drained"}, False),
        ({"duty": "retired"}, False),
        ({"quarantined_at": timezone.now()}, False),
    ],
    ids=["reserved", "drained", "retired", "quarantined"],
)
def test_a_phone_out_of_service_takes_no_ordinary_job(ci, agent, change, takes_named):
    agent.poll(phone("A"))
    Device.objects.update(**change)
    ci.submit()
    named = ci.submit(serial="A")
    assert [it.job for it in agent.poll(phone("A")).leases] == [str(named["id"])] * takes_named


def test_a_job_that_the_known_fleet_cannot_run_ends_at_once_unless_it_means_to_wait(ci, agent):
    agent.poll(phone("A"))
    job = ci.submit(label="sim")
    assert (job["state"], job["verdict"]) == ("finished", "inconclusive")
    assert "Give a phone that label" in job["comparison"]["sentence"]
    assert "label sim" in ci.submit(label="sim", queue_timeout_s=600)["waiting_reason"]


def test_a_phone_that_the_lab_does_not_know_has_two_minutes_to_appear(ci, agent, sweep_after):
    agent.poll(phone("A"))
    typo, early = ci.submit(serial="Z"), ci.submit(serial="B")
    assert "No phone of this lab can run the job" in typo["waiting_reason"]
    agent.poll(phone("A"), phone("B", "busy"))
    sweep_after(121)
    assert "serial Z" in failure_of(ci, typo)[1]
    assert ci.status(early)["state"] == "queued"
    sweep_after(7201)
    assert "No phone took the job in 2 hours" in failure_of(ci, early)[1]


def test_an_old_job_rises_above_a_new_pull_request(ci, agent):
    old, new = ci.submit(priority="background"), ci.submit(pr=1)
    assert [ci.status(job)["queue_position"] for job in (old, new)] == [2, 1]
    Attempt.objects.filter(job=old["id"]).update(queued_at=timezone.now() - timedelta(minutes=61))
    assert [ci.status(job)["queue_position"] for job in (old, new)] == [1, 2]
    assert agent.take().job == str(old["id"])


def test_one_projects_flood_does_not_keep_another_from_the_only_phone(ci, pipeline_of, agent):
    flood = [ci.submit() for _ in range(3)]
    other, served = pipeline_of("mail").submit(), []
    for _ in range(3):
        lease = agent.take()
        served.append(int(lease.job))
        agent.hand_in(lease, measured())
    assert served == [flood[0]["id"], other["id"], flood[1]["id"]]


def test_a_push_cancels_only_the_same_question_of_its_own_pull_request(ci, agent):
    old = ci.submit(commit="aaa", pr=7)
    lease = agent.take()
    others = ci.submit(commit="aaa", pr=7, root=True), ci.submit(commit="xxx", pr=8)
    new = ci.submit(commit="bbb", pr=7)
    cancelled = ci.status(old)
    assert (cancelled["state"], cancelled["superseded_by"]) == ("cancelled", new["id"])
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == (lease.attempt,)
    repeated = ci.submit(commit="aaa", pr=7)
    assert {ci.status(job)["state"] for job in (*others, new, repeated)} == {"queued"}


def test_a_commit_that_comes_late_does_not_cancel_its_descendant(ci):
    new = ci.submit(commit="bbb", pr=7, ancestry="bbb aaa")
    ci.submit(commit="aaa", pr=7)
    assert ci.status(new)["state"] == "queued"


@pytest.mark.parametrize(
    ("moves", "state", "words"),
    [(False, "queued", "got no further than"), (True, "finished", "raise `run_timeout_s`")],
)
def test_heartbeats_do_not_outlast_the_run_time_out(ci, agent, moves, state, words):
    job = ci.submit(run_timeout_s=100)
    lease, start = agent.take(), timezone.now()
    for seconds in (30, 60, 90, 101):
        now = start + timedelta(seconds=seconds)
        progress = Progress(step="Round 1", done_pct=seconds // 2 * moves)
        beat = Heartbeat(attempt=lease.attempt, progress=progress)
        assert answer_poll(Host.objects.get(), Poll(attempts=[beat]), now).stop == ()
        sweep(now)
    ended = ci.status(job)
    assert ended["state"] == state
    assert words in ended["attempts"][0]["fault"]["message"]


def test_a_job_that_kills_each_phone_that_it_touches_is_told_so(ci, agent):
    job = ci.submit()
    for _ in range(3):
        (lease,) = agent.poll(*map(phone, "ABCD")).leases
        agent.hand_in(lease, LAB_FAULT)
    assert "(bench/A, bench/B, bench/C), so suspect the job" in failure_of(ci, job)[1]


def test_a_phone_that_is_taken_back_costs_the_job_no_try(ci, agent, settings):
    settings.MAX_ATTEMPTS = 1
    job = ci.submit()
    lease, device = agent.take(), Device.objects.get()
    assert [revoke_lease(device, "It was released.", timezone.now()) for _ in "12"] == [True, False]
    assert agent.hand_in(lease, measured()).status_code == 410
    agent.finish(measured())
    assert ci.status(job)["verdict"] == "unchanged"


def test_a_rerun_measures_afresh_and_a_second_press_adds_nothing(ci, agent):
    job = ci.submit(commit="aaa", author="dev-1", title="Cache the list\n\nBecause.")
    route = f"jobs/{job['id']}/rerun/"
    assert "has not ended" in ci.post(route).json()["detail"]
    agent.finish(measured(slower_pct=14))
    again, twice = ci.post(route).json(), ci.post(route).json()
    assert (again["rerun_of"], twice["id"]) == (job["id"], again["id"])
    lease = agent.take()
    assert lease.work.stored == ()
    agent.hand_in(lease, measured())
    commit = ci.get("commits/aaa/").json()
    assert (commit["verdict"], commit["title"]) == ("unchanged", "Cache the list")


def test_of_two_open_jobs_of_a_commit_the_later_decides_whichever_ends_last(ci, agent):
    for _ in "AB":
        ci.submit(commit="aaa")
    earlier, later = agent.poll(phone("A"), phone("B")).leases
    agent.hand_in(later, measured(slower_pct=25))
    agent.poll(phone("A", "busy"), holding=[earlier])
    agent.hand_in(earlier, measured())
    assert ci.get("commits/aaa/").json()["verdict"] == "regressed"


def test_a_job_that_cannot_be_judged_holds_up_no_other_and_ends(ci, agent, sweep_after):
    broken, sound = ci.submit(), ci.submit()
    agent.poll(phone("A"), phone("B"))
    for job, result in ((broken, {"failures": "?"}), (sound, {})):
        ended = {"state": "measured", "ended_at": timezone.now(), "result_json": result}
        Attempt.objects.filter(job=job["id"]).update(**ended)
    sweep_after(0)
    assert [ci.status(job)["state"] for job in (broken, sound)] == ["running", "finished"]
    sweep_after(601)
    assert "could not be judged" in failure_of(ci, broken)[1]


def test_a_job_that_cannot_be_handed_out_does_not_stop_the_poll(ci, agent):
    broken, sound = ci.submit(), ci.submit()
    Job.objects.filter(pk=broken["id"]).update(work_json={})
    assert agent.take().job == str(sound["id"])


def test_a_poll_with_no_news_takes_as_many_queries_for_six_phones_as_for_one(ci, agent_of):
    def queries(host, count):
        agent, serials = agent_of(host), [str(number) for number in range(count)]
        for _ in serials:
            ci.submit()
        leases = agent.poll(*map(phone, serials)).leases
        busy = [phone(serial, "busy") for serial in serials]
        agent.poll(*busy, holding=leases)
        with CaptureQueriesContext(connection) as captured:
            agent.poll(*busy, holding=leases)
        return len(captured)

    assert queries("large", 6) == queries("small", 1) > 0
