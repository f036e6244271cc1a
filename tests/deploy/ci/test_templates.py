"""Each template's scripts, and the curl recipe, against a live server."""

import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from django.utils import timezone

from analysis.models import Project
from devices.virtual.app.build import AppOptions, write_app
from scheduler.models import Job
from scheduler.tasks.sweep import sweep
from tests.callers import LAB_FAULT, Agent, Pipeline, measured, phone
from tests.checkout import Checkout
from tests.forge_runners import (
    BASE,
    BRANCH,
    COMMIT,
    PR,
    TEMPLATES,
    azure,
    bitrise,
    buildkite,
    circleci,
    curl,
    github,
    gitlab,
    jenkins,
)
from web.accounts.tokens import issue_host_token, issue_project_token

pytestmark = pytest.mark.system

TITLE = "Say \"$(date)\" * 'twice'"
every_runner = pytest.mark.parametrize("runner", [github, gitlab, azure, curl])
# What follows exit code 3 is one script's choice for all three templates.
each_script = pytest.mark.parametrize("runner", [github, curl])


@pytest.fixture(scope="module")
def repository(tmp_path_factory, program):
    for name in ("bash", "git", "curl", "jq"):
        program(name)
    copy = Checkout(tmp_path_factory.mktemp("pacegate"))
    shutil.copytree(TEMPLATES, copy.folder / "deploy/ci")
    copy.git("add", ".")
    copy.commit("The templates")
    return copy.folder


class Lab:
    def __init__(self, url, folder, repository):
        self.folder = folder
        write_app(folder, AppOptions(version_code=2))
        write_app(folder / "good")
        token = issue_project_token("chat")
        self.ci, self.agent = Pipeline(url, token, folder), Agent(url, issue_host_token("bench"))
        base = {"after": folder / "good/app.apk", "tests": folder / "good/tests.apk"}
        self.ci.send_form("builds/", commit=BASE, **base).raise_for_status()
        self.inputs = {"url": url, "token": token, "repository": str(repository), "project": "chat"}
        self.inputs |= {"after": "app.apk", "tests": "tests.apk", "suite": "pacegate.toml"}
        self.inputs["options"] = f"\n  --title={TITLE}\n--rule=rounds\n"

    def run(self, runner, end):
        """Calls `end(lease)` once the job is on a phone."""
        with ThreadPoolExecutor() as pool:
            step = pool.submit(runner, self.folder, self.inputs)
            while not self.ci.get("jobs/").json()["results"]:
                assert not step.done(), step.result().log
                time.sleep(0.2)
            end(*self.agent.poll(phone("A")).leases)
            sweep(timezone.now())
            return step.result()

    def measuring(self, slower_pct):
        def end(lease):
            result = measured(slower_pct, lease.work.suite.scenarios)
            self.agent.hand_in(lease, result).raise_for_status()

        return end

    def cancel(self, lease):
        self.ci.post(f"jobs/{Job.objects.get().pk}/cancel/").raise_for_status()


@pytest.fixture
def lab(live_server, transactional_db, settings, tmp_path, repository):
    settings.FILES_FOLDER = tmp_path / "files"
    return Lab(live_server.url, tmp_path, repository)


@pytest.mark.parametrize(
    ("runner", "slower_pct", "verdict", "result"),
    [
        *((it, 0, "unchanged", "passed") for it in (github, gitlab, azure, curl)),
        *((it, 25, "regressed", "failed") for it in (github, gitlab, azure, curl)),
        *((it, 25, "regressed", "failed") for it in (jenkins, bitrise, circleci, buildkite)),
    ],
)
def test_a_verdict_decides_the_step(lab, runner, slower_pct, verdict, result):
    shown = lab.run(runner, lab.measuring(slower_pct))
    job = Job.objects.get()
    assert (shown.result, job.comparison.verdict) == (result, verdict), shown.log
    assert (job.revision.commit, job.branch, job.pull_request) == (COMMIT, BRANCH, PR)
    assert job.comparison.sentence in " ".join(shown.log.split())
    if runner is not curl:
        assert job.revision.title == TITLE
        assert verdict in shown.summary
        assert f"/jobs/{job.pk}/)" in shown.summary
        junit = ElementTree.parse(lab.folder / "pacegate-report/junit.xml").getroot()
        assert (junit.get("failures") != "0") == (result == "failed")


@every_runner
def test_bad_input_fails_the_step_and_says_why(lab, runner):
    (lab.folder / "app.apk").write_text("<html>")
    shown = runner(lab.folder, lab.inputs)
    assert (shown.result, Job.objects.count()) == ("failed", 0)
    assert "app.apk is" in shown.log


@every_runner
def test_the_labs_fault_is_a_warning_if_the_project_chose_so(lab, runner, settings):
    settings.MAX_ATTEMPTS = 1
    Project.objects.update(no_verdict_blocks=False)
    shown = lab.run(runner, lambda lease: lab.agent.hand_in(lease, LAB_FAULT))
    assert shown.result == "warning", shown.log


@every_runner
def test_no_verdict_fails_by_default(lab, runner, settings):
    settings.MAX_ATTEMPTS = 1
    shown = lab.run(runner, lambda lease: lab.agent.hand_in(lease, LAB_FAULT))
    assert shown.result == "failed", shown.log


@each_script
def test_a_cancelled_job_fails_whatever_the_project_chose(lab, runner):
    Project.objects.update(no_verdict_blocks=False)
    shown = lab.run(runner, lab.cancel)
    assert shown.result == "failed", shown.log
    assert "cancelled" in shown.log


@each_script
def test_a_job_that_a_newer_push_replaced_is_no_failure(lab, runner):
    lab.inputs["no_verdict"] = "block"
    files = {"after": lab.folder / "app.apk", "tests": lab.folder / "tests.apk"}
    newer = {"commit": "e" * 40, "base": BASE, "pr": PR, "suite": lab.folder / "pacegate.toml"}
    shown = lab.run(runner, lambda _: lab.ci.submit(before=None, **files, **newer))
    assert shown.result == "passed", shown.log
    assert not (lab.folder / "pacegate-report/junit.xml").exists()


@pytest.mark.parametrize(
    ("runner", "no_verdict", "option", "result"),
    [
        (gitlab, "", "", "failed"),
        (github, "", "", "failed"),
        (azure, "block", "", "failed"),
        (gitlab, "", "--store", "failed"),
    ],
)
def test_a_step_blocks_on_a_server_that_never_answers(
    tmp_path, repository, runner, no_verdict, option, result
):
    write_app(tmp_path)
    inputs = {"repository": str(repository), "token": "any", "project": "chat", "after": "app.apk"}
    inputs |= {"no_verdict": no_verdict, "options": f"--patience=0\n--tests=tests.apk\n{option}"}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        shown = runner(tmp_path, inputs | {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"})
    assert shown.result == result, shown.log
    assert "Cannot reach the server" in shown.log


@pytest.mark.parametrize("runner", [jenkins, bitrise, circleci, buildkite])
@pytest.mark.parametrize(
    ("code", "consequence", "result"),
    [(0, "block", "passed"), (3, "warn", "warning"), (3, "block", "failed")],
)
def test_a_recipe_passes_with_no_verdict_only_if_the_project_warns(
    tmp_path, repository, runner, code, consequence, result
):
    command = tmp_path / "pacegate"
    command.write_text(f"#!/bin/sh\necho {consequence} >no-verdict.txt; exit {code}")
    command.chmod(0o755)
    inputs = {"repository": str(repository), "command": str(command), "out": "."}
    assert runner(tmp_path, inputs).result == result


def test_a_reused_workspace_gets_the_targets_new_tip(tmp_path, repository, monkeypatch):
    origin = Checkout(tmp_path / "origin")
    origin.commit("Old")
    origin.git("clone", origin.folder, tmp_path / "workspace")
    tip = origin.commit("New")
    monkeypatch.setenv("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "main")
    shown = buildkite(tmp_path / "workspace", {"repository": str(repository), "command": "true"})
    assert shown.result == "passed", shown.log
    assert origin.git("-C", tmp_path / "workspace", "rev-parse", "origin/main") == tip


@pytest.mark.parametrize("runner", [github, gitlab, azure])
def test_a_template_leaves_if_told_not_to_wait(tmp_path, repository, runner, monkeypatch):
    monkeypatch.setenv("PACEGATE_COMMAND", "echo")
    wait = False if runner is azure else "false"
    shown = runner(tmp_path, {"repository": str(repository), "options": "", "wait": wait})
    assert shown.result == "passed", shown.log
    assert ("--leave" in shown.log, "--wait" in shown.log) == (True, False)


def test_a_misspelt_choice_for_no_verdict_fails_the_step(tmp_path, repository):
    shown = github(tmp_path, {"repository": str(repository), "no_verdict": "blocks"})
    assert (shown.result, "either project or block" in shown.log) == ("failed", True)


def test_a_template_stores_a_first_build_without_waiting(lab):
    shown = gitlab(lab.folder, lab.inputs | {"options": "--store"})
    assert shown.result == "passed", shown.log
    assert lab.ci.get("builds/", params={"commit": COMMIT}).json()["results"]
