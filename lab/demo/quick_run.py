"""`demo --once`: judges a harmless and a slow commit, and ends."""

from collections.abc import Mapping

from analysis.reports.comparison.terminal import render_terminal
from analysis.reports.wording import short_commit
from analysis.stats.comparison import Comparison
from devices.virtual.app.build import AppOptions
from devices.virtual.lab import choose_models
from lab.cli.terminal import print_json, progress_bar, stdout
from lab.client.api import Client
from lab.demo.pipeline import Commit, DemoPipeline
from lab.demo.temporary_lab import temporary_lab

_PHONES = 4
_FIRST = Commit("release-bot", "Release the chat client", has_journey=True)
_JUDGED = (
    Commit("chat-team", "Reword the empty chat's hint", has_journey=True),
    Commit(
        "chat-team",
        "Decode avatars as a chat opens",
        AppOptions(slow={"open_chat": 25}),
        has_journey=True,
    ),
)


def judge_two_commits(port: int, *, as_json: bool) -> None:
    with temporary_lab(port, choose_models(_PHONES)) as lab:
        pipeline = DemoPipeline(lab, _FIRST)
        comparisons = _wait(lab.client, {it.title: pipeline.merge(it) for it in _JUDGED})
    if as_json:
        print_json({"jobs": [comparison.model_dump(mode="json") for comparison in comparisons]})
        return
    for commit, comparison in zip(_JUDGED, comparisons, strict=True):
        stdout.print(f"\n{short_commit(commit.sha)} {commit.title}", style="bold")
        stdout.print(render_terminal(comparison, stdout.width))


def _wait(client: Client, jobs: Mapping[str, int]) -> list[Comparison]:
    comparisons = []
    with progress_bar() as show:
        for done, (title, job) in enumerate(jobs.items()):

            def show_job(step: str, done_pct: int, done: int = done, title: str = title) -> None:
                show(f"{title}: {step}", (100 * done + done_pct) // len(jobs))

            comparisons.append(client.wait(job, show_job))
    return comparisons
