"""`wait`, `status`, `cancel` and `submit --leave`, against a live server."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.utils import timezone

from analysis.errors import BadInput
from analysis.models import Project
from scheduler.models import Delivery, Job
from scheduler.outbox.delivery import deliver_due
from scheduler.outbox.destinations import set_destination
from scheduler.outbox.encryption import Credentials
from tests.callers import PIXEL, aside, measured, phone
from tests.destinations import Clock, GitHub
from tests.served import ask, run

pytestmark = pytest.mark.usefixtures("checkout")
OLD, NEW = "a" * 40, "b" * 40


def codes(*arguments):
    return [run(verb, *arguments).exit_code for verb in ("wait", "status")]


def test_a_later_step_picks_up_the_verdict_of_its_commit(checkout, ci, agent):
    commit = checkout.commit("Change")
    job = ci.submit(commit=commit)
    waiting = run("status")
    assert (waiting.exit_code, f"Job {job['id']} is queued" in waiting.stdout) == (3, True)
    assert run("wait", "--timeout=0").exit_code == 3
    with ThreadPoolExecutor() as pool:
        step = pool.submit(
            ask, "wait", "--project=chat", "--out=out", "--timeout=20", "--patience=1"
        )
        agent.finish(measured(25))
    code, comparison = step.result()
    assert (code, comparison["verdict"], Path("out/report.html").exists()) == (1, "regressed", True)
    assert codes(job["id"]) == codes("--commit", commit[:8]) == [1, 1]


def test_a_pass_does_not_stand_in_for_its_rerun(ci, agent):
    job = ci.submit(commit=OLD)
    agent.finish(measured(0))
    assert codes(job["id"]) == [0, 0]
    again = ci.post(f"jobs/{job['id']}/rerun/").json()
    code, shown = ask("status", job["id"])
    assert (code, shown["id"], run("status", "--commit", OLD).exit_code) == (3, again["id"], 3)
    assert f"run again, as job {again['id']}" in run("cancel", job["id"]).stdout
    agent.finish(measured(60))
    assert codes(job["id"]) == [1, 1]


def test_cancelling_a_rerun_leaves_the_red(ci, agent):
    job = ci.submit(commit=OLD)
    agent.finish(measured(25))
    again = ci.post(f"jobs/{job['id']}/rerun/").json()
    assert ask("cancel", "--commit", OLD) == (0, {"cancelled": [again["id"]]})
    assert ask("cancel", again["id"]) == (0, {"cancelled": []})
    assert codes(job["id"]) == codes("--commit", OLD) == [1, 1]


def test_a_superseded_job_does_not_take_the_newer_pushs_pass(ci, agent):
    job = ci.submit(commit=OLD, pr=5)
    ci.submit(commit=NEW, pr=5)
    agent.finish(measured(0))
    for asked in [job["id"]], ["--commit", OLD]:
        assert run("wait", *asked, "--out=out").exit_code == run("status", *asked).exit_code == 3
        assert Path("out/no-verdict.txt").read_text() == "ignore\n"


def test_a_commit_gets_its_worst_result_and_none_from_an_aa_check(ci, agent):
    ci.submit(commit=OLD, aa="true", after=ci.builds["before"])
    agent.finish(measured(0))
    assert codes("--commit", OLD) == [3, 3]
    job = ci.submit(commit=OLD)
    agent.finish(measured(0))

    def csv(ms):
        return "a.csv", b"scenario,metric,value\n" + b"".join(
            b"tap,ms,%d\n" % (ms + step) for step in range(9)
        )

    ci.send_form("comparisons/", before=csv(900), after=csv(1300), commit=OLD).raise_for_status()
    assert (codes("--commit", OLD), codes(job["id"])) == ([1, 1], [0, 0])


def test_a_job_speaks_for_all_the_pools_of_its_submission(ci, agent):
    other = phone("B", profile=PIXEL.model_copy(update={"model": "Pixel 6"}))
    agent.poll(phone("A"), other)
    suite = b'pools = ["virtual:pixel-4a-android-13", "virtual:pixel-6-android-13"]'
    job = ci.submit(commit=OLD, suite=("pacegate.toml", suite))
    agent.finish(measured(0))
    assert run("status", job["id"]).exit_code == run("status", "--commit", OLD).exit_code == 3
    assert ask("cancel", job["id"]) == (0, {"cancelled": [job["id"]]})
    assert sorted(Job.objects.values_list("state", flat=True)) == ["cancelled", "finished"]
    assert codes(job["id"]) == codes("--commit", OLD) == [3, 3]


def test_what_names_nothing_is_refused(ci):
    for words, arguments in {
        "No commit was found": [],
        "not both": [1, "--commit", OLD],
        "is empty": ["--commit="],
        "Nothing was submitted": ["--commit", OLD],
        "cannot name a commit": ["--commit", "no/such?branch"],
        "no job 99999": [99999],
        "project chat, not other": [1, "--project=other"],
    }.items():
        with pytest.raises(BadInput, match=words):
            run("wait", *arguments)


def test_a_runner_leaves_only_once_the_forge_has_the_status(ci):
    sides = [f"--{side}={path}" for side, path in ci.builds.items()]

    def leave(commit, *options):
        return run("submit", "--project=chat", "--leave", f"--commit={commit}", *sides, *options)

    def leave_and_deliver(commit):
        with ThreadPoolExecutor() as pool:
            step = pool.submit(leave, commit)
            while not step.done():
                if Delivery.objects.filter(state="waiting").exists():
                    aside(lambda: deliver_due(timezone.now()))
                time.sleep(0.1)
        return step.result()

    with pytest.raises(BadInput, match="reports to no forge"):
        leave(OLD)
    assert not Job.objects.exists()
    forge = GitHub(Clock())
    forge.pushes.append(OLD)
    given = Credentials(forge.url, forge.secret)
    set_destination(Project.objects.get(), "github", "", given, timezone.now())
    try:
        assert leave(OLD, "--patience=0").exit_code == 3
        assert (leave_and_deliver(OLD).exit_code, forge.status(OLD)["state"]) == (0, "pending")
        with pytest.raises(BadInput, match="No commit found for SHA"):
            leave_and_deliver(NEW)
    finally:
        forge.close()
