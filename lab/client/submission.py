"""Joins the command to the client: the server to call, what to send it, and what to fetch."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import typer

from analysis.commits.sources import MOST_ANCESTORS
from analysis.errors import BadInput
from analysis.explanations.evidence import unpack_evidence
from analysis.explanations.explanation import Explanation
from analysis.reports.files import EVIDENCE_FOLDER
from analysis.stats.comparison import Comparison
from devices.agent.measurement.evidence import Evidence
from lab.cli.terminal import ExitCode, print_error, print_note, print_warning
from lab.client.api import Client
from lab.client.build_origin import (
    BuildOrigin,
    check_order,
    find_author_and_title,
    find_git_facts,
    find_origin,
    has_no_pipeline,
)
from lab.client.ci_runners import current_run
from lab.client.git import GitCheckout
from lab.client.retries import RetryLimits, ServerUnreachable
from scheduler.jobs.spec import NO_BASE, JobSpec

_FIRST_LIMIT_WITH_WAIT_S = 60.0


@contextmanager
def connected(
    waits: bool = False, patience_s: float | None = None, project: str | None = None
) -> Iterator[Client]:
    """Yields a client for PACEGATE_URL, and exits with no verdict if the server is lost.

    With `project`, it first checks that the token is that project's.
    """
    url = os.environ.get("PACEGATE_URL")
    if not url:
        raise BadInput(
            "PACEGATE_URL is not set. Set it to the server's address, such as "
            "http://127.0.0.1:8000, or use `pacegate run` to measure without a server."
        )
    limits = RetryLimits(at_first_s=_FIRST_LIMIT_WITH_WAIT_S) if waits else RetryLimits()
    if patience_s is not None:
        limits = RetryLimits(patience_s, patience_s)
    token = os.environ.get("PACEGATE_TOKEN", "")
    try:
        with closing(Client(url, token, print_warning, limits)) as client:
            if project:
                client.project(project)
            yield client
    except ServerUnreachable as error:
        print_error(str(error))
        raise typer.Exit(ExitCode.NO_VERDICT) from None


def with_commit(spec: JobSpec) -> JobSpec:
    """Adds the commit and its surroundings. An A/A check says nothing of those that git finds."""
    git = GitCheckout(Path.cwd())
    run = current_run(os.environ, git)
    given = BuildOrigin(spec.commit, spec.base, spec.branch, spec.pr)
    origin = given if spec.aa else find_origin(given, run, git)
    if given.base and not (spec.flag or spec.aa):
        check_order(origin, git)
    if origin.describe() != given.describe():
        print_note(f"Found {origin.describe()}.")
    if origin.commit:
        author, title = find_author_and_title(origin.commit, run, git)
        spec = replace(
            spec, author=spec.author or author or None, title=spec.title or title or None
        )
    spec = replace(spec, **asdict(origin))
    return spec if spec.aa else _with_source(spec, git, base_is_given=bool(given.base))


def check_has_a_place(spec: JobSpec) -> None:
    """Refuses, before any upload, a job that has no other side and no commit to answer for."""
    if spec.skip and not spec.commit:
        raise BadInput("--skip passes a commit, and none was found. Commit, or give --commit.")
    if not (spec.before or spec.flag or spec.aa or spec.base or spec.commit):
        raise BadInput(NO_BASE)


def _with_source(spec: JobSpec, git: GitCheckout, *, base_is_given: bool) -> JobSpec:
    """Adds what the server needs to find a base that has no build, and to know a change again."""
    origin = BuildOrigin(spec.commit, spec.base, spec.branch, spec.pr, tuple(spec.ancestry))
    ancestors, wait_s = [], spec.base_wait_s
    # Outside a pull request, a base that somebody names is the only one that will do.
    if spec.base and not (spec.before or spec.flag) and (spec.pr or not base_is_given):
        ancestors = git.first_parents(spec.base, MOST_ANCESTORS) or [spec.base]
        wait_s = 0 if wait_s is None and has_no_pipeline(spec.base, git) else wait_s
    facts = find_git_facts(origin, ancestors, git, time.time())
    return replace(spec, ancestors=ancestors, git=facts, base_wait_s=wait_s)


def fetch_explanation(
    client: Client, job_id: int, comparison: Comparison, out: Path
) -> Explanation:
    """Fetches the explanation, and the large evidence only if the report links to some of it."""
    explanation = client.explanation(job_id)
    has_raw_trace = any(entry.blame and entry.raw_traces for entry in explanation.scenarios)
    if has_raw_trace or any(failure.evidence for failure in comparison.failures):
        try:
            _fetch_evidence(client, job_id, out / EVIDENCE_FOLDER)
        except (BadInput, OSError, ServerUnreachable) as error:
            print_warning(f"The evidence was not fetched, so see the job's page for it. {error}")
    return explanation


def _fetch_evidence(client: Client, job_id: int, folder: Path) -> None:
    Evidence(folder).begin()
    with tempfile.TemporaryFile(dir=folder) as packed:
        client.download_evidence(job_id, packed)
        unpack_evidence(packed, folder)
