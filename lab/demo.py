"""The demo: a throwaway lab of virtual phones, and commits that go through it as CI's would."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from adbutils import AdbClient

from analysis.reports.terminal import render_terminal
from analysis.stats.comparison import Comparison
from devices.agent.loop import Agent
from devices.agent.safety import Safety
from devices.agent.server import Server
from devices.connection import connect
from devices.virtual.app.build import HEALTHY, AppOptions, write_app
from devices.virtual.lab import choose_models, virtual_lab
from lab.client import Client, JobRequest
from lab.serving import running_server
from lab.terminal import print_json, print_note, progress_bar, stderr, stdout

_PROJECT = "virtual-chat"
_PHONES = 4


@dataclass(frozen=True)
class Commit:
    subject: str
    app: AppOptions = HEALTHY

    @property
    def sha(self) -> str:
        return hashlib.sha1(self.subject.encode(), usedforsecurity=False).hexdigest()


_HISTORY = (
    Commit("Release the chat client"),
    Commit("Reword the empty chat's hint"),
    Commit("Decode avatars as a chat opens", AppOptions(slow={"open_chat": 25})),
    Commit("Add a setting for read receipts", AppOptions(slow={"open_chat": 25})),
    Commit("Decode avatars in the background"),
    Commit("Show who is typing", AppOptions(duplicate_request={"open_chat"})),
    Commit(
        "Keep drafts in sync",
        AppOptions(duplicate_request={"open_chat"}, behaviour_change={"send_message"}),
    ),
)
_SHORT_HISTORY = _HISTORY[:3]


def run_demo(port: int, *, once: bool, as_json: bool) -> None:
    history = _SHORT_HISTORY if once else _HISTORY
    with tempfile.TemporaryDirectory(prefix="pacegate-demo-") as name, ExitStack() as stack:
        folder = Path(name)
        print_note(f"Starting a server, an agent and {_PHONES} virtual phones.")
        client = stack.enter_context(_lab(folder / "home", port))
        comparisons = _judge(client, history, folder)
        if as_json:
            print_json({"jobs": [comparison.model_dump(mode="json") for comparison in comparisons]})
        else:
            for commit, comparison in zip(history[1:], comparisons, strict=True):
                stdout.print(f"\n{commit.sha[:7]} {commit.subject}", style="bold")
                stdout.print(render_terminal(comparison, stdout.width))
        if not once:
            _serve_until_interrupted(as_json)


@contextmanager
def _lab(home: Path, port: int) -> Iterator[Client]:
    """Nothing here touches the user's own home, database or adb server."""
    for name in [name for name in os.environ if name.startswith("PACEGATE_")]:
        del os.environ[name]
    os.environ["PACEGATE_HOME"] = str(home)
    with running_server(port) as url, virtual_lab(choose_models(_PHONES)) as phones:
        from web.tokens import issue_host_token, issue_project_token

        os.environ.update(phones.environment)
        with (
            connect(url, issue_host_token("demo-host")) as http,
            _running(Agent(Server(http), AdbClient("127.0.0.1", phones.port), home, Safety())),
            closing(Client(url, issue_project_token(_PROJECT))) as client,
        ):
            yield client


@contextmanager
def _running(agent: Agent) -> Iterator[None]:
    thread = threading.Thread(target=agent.run, name="agent")
    thread.start()
    try:
        yield
    finally:
        agent.stop()
        thread.join()


def _judge(client: Client, history: Sequence[Commit], folder: Path) -> list[Comparison]:
    for number, commit in enumerate(history, 1):
        write_app(folder / commit.sha, replace(commit.app, version_code=number))
    jobs = {
        commit.subject: client.submit(_request(base, commit, folder))
        for base, commit in pairwise(history)
    }
    comparisons = []
    with progress_bar() as show:
        for done, (subject, job) in enumerate(jobs.items()):

            def show_job(
                step: str, done_pct: int, done: int = done, subject: str = subject
            ) -> None:
                show(f"{subject}: {step}", (100 * done + done_pct) // len(jobs))

            comparisons.append(client.wait(job.id, show_job))
    return comparisons


def _request(base: Commit, commit: Commit, folder: Path) -> JobRequest:
    before, after = folder / base.sha, folder / commit.sha
    builds = {
        "before": before / "app.apk",
        "after": after / "app.apk",
        "tests": after / "tests.apk",
    }
    return JobRequest(
        _PROJECT,
        builds,
        suite=after / "pacegate.toml",
        commit=commit.sha,
        base=base.sha,
        branch="main",
    )


def _serve_until_interrupted(as_json: bool) -> None:
    from django.urls import reverse

    from web.accounts import sign_in_link

    link = sign_in_link(reverse("project", args=[_PROJECT]))
    message = f"\nOpen the verdicts, signed in: {link}\nCtrl-C ends the demo, and deletes its data."
    (stderr if as_json else stdout).print(message, soft_wrap=True)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
