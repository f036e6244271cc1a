"""`submit` and `bisect` in this process, from a git checkout, against a live server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone
from typer.testing import CliRunner

from analysis.errors import BadInput
from devices.virtual.app.build import AppOptions, write_app
from lab.cli import build_app
from scheduler.explanations.worker import explain_due
from scheduler.models import Job
from scheduler.tasks.sweep import sweep
from tests.callers import PIXEL, Agent, measured, phone
from tests.checkout import Checkout
from tests.evidence import block, packed
from web.accounts.tokens import issue_host_token, issue_project_token


@pytest.fixture
def checkout(live_server, transactional_db, settings, tmp_path, monkeypatch):
    settings.FILES_FOLDER = tmp_path / "files"
    monkeypatch.setenv("PACEGATE_URL", live_server.url)
    monkeypatch.setenv("PACEGATE_TOKEN", issue_project_token("chat"))
    monkeypatch.chdir(tmp_path)
    for number in range(1, 4):
        write_app(tmp_path / str(number), AppOptions(version_code=number))
    return Checkout(tmp_path)


def run(*arguments):
    return CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)


def submit(*arguments):
    return json.loads(run("submit", "--project", "chat", *arguments).stdout)


def test_a_commit_is_compared_with_its_nearest_stored_ancestor_and_bisected(checkout, live_server):
    agent = Agent(live_server.url, issue_host_token("bench"))
    checkout.commit("First")
    first = submit("--store", "--after", "1/app.apk", "--tests", "1/tests.apk")
    culprit, last = checkout.commit("Its pipeline broke"), checkout.commit("Third")
    job = submit("--after", "3/app.apk", "--tests", "3/tests.apk")
    assert (job["before"], job["commit"]) == (first["sha256"], last)
    agent.finish(measured(slower_pct=25))

    submit("--store", "--after", "2/app.apk", "--commit", "HEAD~1")
    assert json.loads(run("bisect", job["id"]).stdout)["state"] == "running"
    agent.finish(measured(slower_pct=25))
    sweep(timezone.now())
    done = run("bisect", job["id"], "--wait")
    assert (done.exit_code, json.loads(done.stdout)["conclusion"]["suspects"]) == (1, [culprit])


def test_a_job_carries_its_needs_and_its_commits_author_and_title(checkout):
    checkout.commit("First")
    submit("--store", "--after", "1/app.apk", "--author", "release-bot")
    checkout.commit("Cache the list\n\nWhy.")
    needs = "--label=low-end", "--label=eu", "--root", "--priority=background"
    job = submit("--after", "2/app.apk", *needs, "--queue-timeout=60", "--run-timeout=90")
    assert (job["labels"], job["root"], job["priority"]) == (["eu", "low-end"], True, "background")
    stored = Job.objects.get()
    assert (stored.queue_timeout_s, stored.run_timeout_s) == (60, 90)
    assert (stored.revision.author, stored.revision.title) == ("Test", "Cache the list")
    assert stored.project.revisions.get(title="First").author == "release-bot"


def test_stored_releases_are_compared_by_their_tags(checkout):
    builds = []
    for number in (1, 2):
        checkout.git("tag", f"v{number}", checkout.commit("Release"))
        builds.append(submit("--store", "--after", f"{number}/app.apk")["sha256"])
    job = submit("--base", "v1", "--commit", "v2")
    assert [job["before"], job["after"]] == builds


def test_naming_one_file_twice_is_an_aa_check_and_a_copy_is_not(checkout):
    commit = checkout.commit("First")
    write_app(checkout.folder / "copy", AppOptions(version_code=1))
    twice = submit("--before", "1/app.apk", "--after", "1/app.apk")
    assert (twice["kind"], twice["state"], twice["commit"]) == ("aa", "queued", None)
    copy = submit("--before", "1/app.apk", "--after", "copy/app.apk")
    assert (copy["verdict"], copy["commit"]) == ("unchanged", commit)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--after", "1/app.apk", "--base", "v9"], "no stored build"),
        (["--after", "1/app.apk"], "no base commit was found"),
        (["--after", "1/app.apk", "--store", "--wait"], "compares nothing"),
        (["--commit", "v9", "--tests", "lost.apk"], "lost.apk"),
        ([], "Give --after"),
    ],
)
def test_a_job_with_a_side_missing_is_refused(checkout, arguments, words):
    with pytest.raises(BadInput, match=words):
        submit(*arguments)


@pytest.mark.parametrize(("slower_pct", "is_fetched"), [(25, True), (0, False)])
def test_the_report_of_a_red_comes_with_its_raw_trace(
    checkout, live_server, slower_pct, is_fetched
):
    raw = "after", {"trace.perfetto-trace": "raw", "../../../loose": ""}, {"purpose": "recording"}
    evidence = packed(block("before"), block("after", ms=100), raw)
    agent = Agent(live_server.url, issue_host_token("bench"))
    with ThreadPoolExecutor() as pool:
        sides = "--before", "1/app.apk", "--after", "2/app.apk"
        waiting = pool.submit(submit, *sides, "--wait", "--out", "out")
        while not (leases := agent.poll(phone("A")).leases) and not waiting.done():
            time.sleep(0.05)
        agent.hand_in(*leases, measured(slower_pct), evidence)
        explain_due(timezone.now())
        sweep(timezone.now())
    out, trace = checkout.folder / "out", "evidence/b2/trace.perfetto-trace"
    assert (out / trace).exists() == is_fetched
    assert (f'href="{trace}"' in (out / "report.html").read_text(encoding="utf-8")) == is_fetched
    assert not (checkout.folder / "loose").exists()


def test_each_side_needs_its_own_microbenchmark_even_with_the_same_bytes(checkout, tmp_path):
    for number in 1, 2:
        write_app(tmp_path / str(number), AppOptions(style="microbenchmark", version_code=number))
    assert (tmp_path / "1/tests.apk").read_bytes() == (tmp_path / "2/tests.apk").read_bytes()
    sides = "--before", "1/app.apk", "--after", "2/app.apk"
    for before_tests in "--tests", "--before-tests":
        with pytest.raises(BadInput, match="is a Microbenchmark"):
            submit(*sides, before_tests, "2/tests.apk", "--after-tests", "2/tests.apk")
    assert submit(*sides, "--before-tests", "1/tests.apk", "--after-tests", "2/tests.apk")["id"]


def test_the_working_folders_suite_is_sent_and_never_drops_the_tests(checkout, tmp_path):
    (tmp_path / "pacegate.toml").write_text('[scenarios.back]\nstart = "hot"')
    sides = "--before", "1/app.apk", "--after", "2/app.apk"
    assert list(Job.objects.get(pk=submit(*sides)["id"]).work.suite.scenarios) == ["back"]
    with pytest.raises(BadInput, match=r"pacegate\.toml names none"):
        submit(*sides, "--tests", "2/tests.apk")


def test_a_base_that_is_newer_than_the_commit_is_refused(checkout):
    older, newer = checkout.commit("First"), checkout.commit("Second")
    sides = "--before", "1/app.apk", "--after", "2/app.apk"
    with pytest.raises(BadInput, match="Swap --base and --commit"):
        submit(*sides, "--commit", older, "--base", "HEAD")
    assert submit(*sides, "--commit", newer, "--base", "HEAD~1")["commit"] == newer


def test_a_wait_is_for_every_pool_and_shows_each(checkout, live_server):
    pools = ["virtual:pixel-4a-android-13", "virtual:pixel-8-android-13"]
    (checkout.folder / "pacegate.toml").write_text(f"pools = {pools}")
    agent = Agent(live_server.url, issue_host_token("bench"))
    newer = phone("B", profile=PIXEL.model_copy(update={"model": "Pixel 8"}))
    with ThreadPoolExecutor() as pool:
        sides = "--before", "1/app.apk", "--after", "2/app.apk"
        waiting = pool.submit(run, "submit", "--project", "chat", *sides, "--wait", "--out", "out")
        for report, slower_pct in ((phone("A"), 0), (newer, 25)):
            while not (leases := agent.poll(report).leases) and not waiting.done():
                time.sleep(0.05)
            agent.hand_in(*leases, measured(slower_pct))
    done = waiting.result()
    verdicts = [it["verdict"] for it in json.loads(done.stdout)["pools"]]
    assert (done.exit_code, verdicts) == (1, ["unchanged", "regressed"])
    assert (
        "| **All** | unchanged | **regressed** |"
        in (checkout.folder / "out/summary.md").read_text()
    )
