"""`submit` from a real repository to the server in this process, and a phone played by hand."""

from datetime import timedelta

import pytest
from django.utils import timezone
from typer.testing import CliRunner

from analysis.models import Project, Revision
from analysis.results.acceptance import accept
from lab.cli import build_app
from lab.client.submission import with_commit
from scheduler.jobs.skips import skip
from scheduler.jobs.spec import JobSpec
from scheduler.jobs.submit import submit
from scheduler.models import Attempt, Job
from scheduler.outbox.commit_state import check_of
from scheduler.tasks.sweep import sweep
from tests.callers import measured
from tests.hosted_repository import HostedRepository
from tests.rig import COLD_START
from web.accounts.tokens import issue_project_token


class Team(HostedRepository):
    def __init__(self, folder, agent):
        super().__init__(folder, COLD_START)
        self.agent = agent

    def invoke(self, run, *options, build=True):
        apk, variables = self.start(run)
        arguments = "submit", "--project=chat", "--json", *([f"--after={apk}"] if build else [])
        return CliRunner().invoke(
            build_app(), [*arguments, *options], env=variables, catch_exceptions=False
        )

    def submit(self, run, **fields):
        """Does what the command does, without its upload."""
        apk, variables = self.start(run)
        spec = JobSpec(**{"after": apk, "suite": self.folder / "pacegate.toml"} | fields)
        with pytest.MonkeyPatch.context() as environment:
            for name, value in variables.items():
                environment.setenv(name, value)
            spec = with_commit(spec)
        return (skip if spec.skip else submit)(Project.objects.get(), spec, timezone.now())[0]

    def measure(self, result=None, later_s=0):
        """Sweeps, and measures every job as its builds are, until none is left."""
        while True:
            sweep(timezone.now() + timedelta(seconds=later_s))
            if not Attempt.objects.filter(state=Attempt.State.WAITING).exists():
                return
            lease = self.agent.take()
            job = Job.objects.get(pk=lease.job)
            before, after = (100 + self.slowness[it.apk.version_code] for it in job.builds)
            true = measured(100 * after / before - 100, ["cold_start"])
            self.agent.hand_in(lease, result or true).raise_for_status()

    def judge(self, run, result=None, **fields):
        self.submit(run, **fields)
        self.measure(result)
        return self.outcome(run)

    def check(self, run):
        return check_of(Revision.objects.get(commit=run.commit))

    def outcome(self, run):
        check = self.check(run)
        return "pending" if check.open_jobs else check.answers[0].outcome

    def accept(self, run):
        accept(self.check(run).answers[0], "It is worth it.", "lead", timezone.now())


@pytest.fixture
def new_team(live_server, agent, settings, tmp_path, monkeypatch):
    settings.AUTO_BISECTIONS = 0
    monkeypatch.setenv("PACEGATE_URL", live_server.url)
    monkeypatch.setenv("PACEGATE_TOKEN", issue_project_token("chat"))
    team = Team(tmp_path, agent)
    monkeypatch.chdir(team.folder)
    return team


@pytest.fixture
def team(new_team):
    new_team.submit(new_team.first)
    return new_team
