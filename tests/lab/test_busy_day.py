"""A busy day on GitHub: real git, a server and an agent as processes, and two phone models."""

import json
import re
import subprocess
from contextlib import ExitStack, closing

import httpx
import pytest
from typer.testing import CliRunner

from lab.cli import build_app
from tests.callers import Caller
from tests.destinations import TOKEN, Clock, GitHub, Reply
from tests.hosted_repository import HostedRepository
from tests.rig import COLD_START, wait_until
from tests.services import free_port

POOLS = ["virtual:pixel-4a-android-13", "virtual:pixel-6-android-14"]


class BusyGitHub(GitHub):
    def __init__(self, pulls):
        super().__init__(Clock())
        self.pulls = pulls

    def routes(self):
        repo = "/api/v3/repos/acme/chat"
        return super().routes() | {
            f"GET {repo}/pulls/5": lambda _: self.head_of(5),
            rf"GET {repo}/pulls/(\d+)": lambda _, number: self.head_of(int(number)),
            rf"GET {repo}/issues/(\d+)/comments": self.comments_on,
            rf"POST {repo}/issues/(\d+)/comments": self.comment_on,
        }

    def head_of(self, number):
        return Reply(200, {"head": {"sha": self.pulls[number]}})

    def comments_on(self, _, number):
        own = [it for it in self.comments if it["on"] == int(number)]
        return Reply(200, [it | {"user": {"id": it["author"]}} for it in own])

    def comment_on(self, request, number):
        reply = self.write(request.json["body"])
        self.comments[-1]["on"] = int(number)
        return reply


class Day(ExitStack):
    def __init__(self, pacegate, repository, github):
        super().__init__()
        self.pacegate, self.repository, self.github = pacegate, repository, github
        self.port, self.command = free_port(), build_app()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, *arguments, env=None):
        """Its log goes to a file, since a pipe that nobody reads would stop it."""
        process = self.pacegate.start(*arguments, env=env)
        log = self.enter_context((self.pacegate.folder / f"{arguments[0]}.log").open("a"))
        self.enter_context(subprocess.Popen(["cat"], stdin=process.stderr, stdout=log))
        self.enter_context(process)
        self.callback(process.terminate)
        return process

    def open(self):
        self.server = self.start("serve", "--port", self.port)
        self.token, self.host_token = (
            self.pacegate("token", "create", *owner).stdout.strip()
            for owner in (("--project", "chat"), ("--host", "bench"))
        )
        connect = ["integration", "set", "github", "--project", "chat", "--repository"]
        secret = {"PACEGATE_INTEGRATION_SECRET": TOKEN}
        self.pacegate(*connect, self.github.url, env=secret).check_returncode()
        self.api = self.enter_context(Caller(self.url, self.token))
        self.browser = self.enter_context(httpx.Client(base_url=self.url, trust_env=False))
        log = self.pacegate.folder / "serve.log"
        link = wait_until(lambda: re.search(r"/login/\S+", log.read_text()), pause_s=0.1)[0]
        self.browser.get(link)

    def restart(self):
        self.server.terminate()
        self.server.wait()
        self.server = self.start("serve", "--port", self.port)

    def post(self, path, **fields):
        fields["csrfmiddlewaretoken"] = next(
            it for name, it in self.browser.cookies.items() if "csrf" in name
        )
        assert self.browser.post(path, data=fields).is_redirect

    def submit(self, run, *options, build=True):
        """Submits and leaves."""
        self.github.pushes.append(run.commit)
        apk, variables = self.repository.start(run)
        variables |= {"PACEGATE_URL": self.url, "PACEGATE_TOKEN": self.token}
        arguments = "submit", "--project=chat", "--json", "--patience=200", *options
        after = [f"--after={apk}"] if build else []
        done = CliRunner().invoke(self.command, [*arguments, *after], env=variables)
        assert done.exit_code == 0, (done.output, done.exception)
        return run, json.loads(done.stdout)

    def settle(self):
        def is_idle():
            jobs = self.api.get("jobs/", params={"kind": "change"}).json()["results"]
            return all(job["ended_at"] for job in jobs)

        wait_until(is_idle, pause_s=0.5)

    def accept(self, job):
        page = self.browser.get(f"/jobs/{job['id']}/").text
        self.post(re.search(r'action="([^"]*/accept/)"', page)[1], reason="It is worth it.")


@pytest.mark.system
@pytest.mark.timeout(900)
def test_every_commit_of_a_busy_day_ends_with_the_right_status(
    pacegate, rig, tmp_path, monkeypatch
):
    suite = f'pools = {json.dumps(POOLS)}\nrecord = "never"\n{COLD_START}'
    repository = HostedRepository(tmp_path, suite)
    monkeypatch.chdir(repository.folder)
    rig.lab.add("pixel4a"), rig.lab.add("pixel6")
    limits = {"PACEGATE_LEASE_S": "30", "PACEGATE_AUTO_BISECTIONS": "0"}
    pacegate.with_tables().env |= rig.lab.environment | limits
    with closing(BusyGitHub(repository.pulls)) as github, Day(pacegate, repository, github) as day:
        day.open()
        expected = play(day, repository)

        def shown():
            last = {it["commit"]: it for it in list(github.statuses)}
            return {name: last.get(run.commit) for name, (run, *_) in expected.items()}

        def is_delivered():
            commits = (
                day.api.get(f"commits/{run.commit}/").json() for run, *_ in expected.values()
            )
            return all(
                status and status["state"] != "pending" and is_current(status, commit)
                for status, commit in zip(shown().values(), commits, strict=True)
            )

        wait_until(is_delivered, pause_s=1)
        statuses = shown()
        assert {name: it["state"] for name, it in statuses.items()} == {
            name: state for name, (_, state, _) in expected.items()
        }, statuses
        for name, (_, _, words) in expected.items():
            assert words in statuses[name]["text"], name
        assert {it["commit"] for it in github.statuses} == {
            it[0].commit for it in expected.values()
        }


def is_current(status, commit):
    return ("[Accepted]" in status["text"]) == bool(commit["accepted"])


def play(day, repository):
    """Returns each run by name, with the state and some words of the status that it must end in."""
    expected = {}

    def submit(name, run, *options, state="success", words="", **more):
        expected[name] = run, state, words
        return day.submit(run, *options, **more)

    submit("first", repository.first, words="first build")

    # The agent starts late, so that the force-push finds the earlier job still open.
    lower = repository.propose(1, {"app/Cache.kt": 0})
    _, upper = submit("stacked", repository.propose(2, {"app/List.kt": 0}, target="topic-1"))
    assert "Waiting for the build of its base" in upper["progress"]["step"]
    submit("under it", lower)
    submit("replaced", repository.propose(3, {"app/Draft.kt": 40}), state="error", words="newer")
    submit("force-pushed", repository.propose(3, {"app/Final.kt": 0}))
    submit("docs", repository.propose(4, {"guide.md": 1}), words="same build")
    readme = repository.propose(5, {"readme.md": 1})
    submit("skipped", readme, "--skip=docs only", build=False, words="docs only")
    _, costly = submit("costly", repository.propose(6, {"app/Video.kt": 40}), words="[Accepted]")
    submit("slow with 1", repository.propose(7, {"app/Sync.kt": "40 with Cache.kt"}))

    repository.push({"app/Version.kt": 0}, "Its pipeline is cancelled")
    orphan = repository.propose(8, {"app/Icon.kt": 0})
    submit("on a skipped build", orphan, "--base-wait=5", words="[Against")
    day.restart()
    day.start("agent", env={"PACEGATE_URL": day.url, "PACEGATE_TOKEN": day.host_token})
    submit("main", repository.merge(4))
    day.settle()
    day.accept(costly)

    first = repository.enqueue(1)
    second = repository.enqueue(6, behind=first)
    slow = repository.enqueue(7, behind=second)
    last = repository.enqueue(3, behind=slow)
    # Their builds end in the opposite order, and the server restarts while two of them wait.
    submit("behind the slow entry", last)
    submit("accepted entry", second, words="[Accepted]")
    day.restart()
    submit("slow entry", slow, state="failure", words="cold_start")
    submit("first entry", first)
    day.settle()

    rebuilt, _ = submit("rebuilt entry", repository.enqueue(3, behind=second))
    day.settle()
    submit("rebuilt entry", repository.land(rebuilt), words="[Accepted]")
    submit("revert", repository.propose_revert(9, second.commit), words="faster")
    submit("reverted", repository.merge(9), words="faster")
    day.settle()
    return expected
