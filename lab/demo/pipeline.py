"""The chat app's repository and CI: builds each commit, and submits it over HTTP."""

import hashlib
from dataclasses import dataclass, replace
from itertools import count

from devices.journeys.files import pack_flows
from devices.virtual.app.build import FLOW, HEALTHY, AppOptions, write_app
from lab.demo.temporary_lab import PROJECT, TemporaryLab
from scheduler.jobs.spec import JobSpec

TRUNK = "main"
JOURNEY = "reply"
JOURNEY_STEP = "tapOn Send"
_JOURNEY_TABLE = f'\n[scenarios.{JOURNEY}]\njourney = "{FLOW}"\ntimed_from = "{JOURNEY_STEP}"\n'


@dataclass(frozen=True)
class Commit:
    author: str
    title: str
    app: AppOptions | None = None
    """How the app behaves from here on. None leaves it as its parent has it."""
    has_journey: bool = False
    """Whether its suite also times the app's Maestro flow."""

    version: str = "dev"
    """Its build's version name."""

    @property
    def sha(self) -> str:
        return hashlib.sha1(self.title.encode(), usedforsecurity=False).hexdigest()


class DemoPipeline:
    """The demo's CI. A method that submits a job returns its id, and does not wait for it."""

    def __init__(self, lab: TemporaryLab, first: Commit) -> None:
        self._lab = lab
        self._version_codes = count(1)
        self.app = HEALTHY
        """As it behaves at the head of the trunk."""
        self._head = self._build(first)
        lab.client.store(self._head)

    def merge(self, *commits: Commit) -> int:
        """Merges commits into the trunk, and measures the last. The others are only stored."""
        chain = [self._head.commit or ""]
        for commit in commits:
            self._head = replace(self._build(commit), base=chain[0], ancestry=(commit.sha, *chain))
            self.app = commit.app or self.app
            chain.insert(0, commit.sha)
            if commit is not commits[-1]:
                self._lab.client.store(self._head)
        return self._submit(replace(self._head, base=chain[-1]))

    def propose(self, number: int, branch: str, commit: Commit) -> int:
        """Pushes a commit to a pull request."""
        request = self._build(commit)
        return self._submit(replace(request, base=self._head.commit, branch=branch, pr=number))

    def try_flag(self, flag: str) -> int:
        return self._submit(replace(self._head, flag=flag))

    def check_phone(self, serial: str) -> int:
        """Submits an A/A job of the trunk's head to one phone."""
        head = self._head
        return self._submit(
            JobSpec(
                PROJECT,
                after=head.after,
                tests=head.tests,
                suite=head.suite,
                serial=serial,
                aa=True,
            )
        )

    def _build(self, commit: Commit) -> JobSpec:
        folder = self._lab.builds / commit.sha
        app = replace(commit.app or self.app, version_code=next(self._version_codes))
        write_app(folder, replace(app, version_name=commit.version))
        flows = folder / "flows.zip" if commit.has_journey else None
        if flows:
            pack_flows({FLOW: (folder / FLOW).read_text()}, flows)
            with (folder / "pacegate.toml").open("a") as suite:
                suite.write(_JOURNEY_TABLE)
        return JobSpec(
            PROJECT,
            after=folder / "app.apk",
            tests=folder / "tests.apk",
            suite=folder / "pacegate.toml",
            flows=flows,
            commit=commit.sha,
            branch=TRUNK,
            author=commit.author,
            title=commit.title,
        )

    def _submit(self, request: JobSpec) -> int:
        return self._lab.client.submit(request).id
