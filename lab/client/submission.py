"""Joins the command to the client: the server to call, what to send it, and what to fetch."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import typer

from analysis.errors import BadInput
from analysis.explaining.evidence import unpack_evidence
from analysis.explaining.explanation import Explanation
from analysis.reports.files import EVIDENCE_FOLDER
from analysis.stats.comparison import Comparison
from devices.agent.measurement.evidence import Evidence
from lab.cli.terminal import ExitCode, print_error, print_note, print_warning
from lab.client.api import Client
from lab.client.build_origin import (
    Place,
    check_order,
    find_author_and_title,
    find_place,
    with_ancestry,
)
from lab.client.ci_environment import pipeline_run
from lab.client.git import Repository
from lab.client.retries import Patience, ServerUnreachable
from scheduler.jobs.spec import JobSpec

_BASES_TRIED = 20
_FIRST_PATIENCE_OF_A_WAIT_S = 60.0


@contextmanager
def connected(waits: bool = False, patience_s: float | None = None) -> Iterator[Client]:
    """A client for the server that the environment names. Losing it means no verdict."""
    url = os.environ.get("PACEGATE_URL")
    if not url:
        raise BadInput(
            "PACEGATE_URL is not set. Set it to the server's address, such as "
            "http://127.0.0.1:8000, or use `pacegate run` to measure without a server."
        )
    patience = Patience(at_first_s=_FIRST_PATIENCE_OF_A_WAIT_S) if waits else Patience()
    if patience_s is not None:
        patience = Patience(patience_s, patience_s)
    token = os.environ.get("PACEGATE_TOKEN", "")
    try:
        with closing(Client(url, token, print_warning, patience)) as client:
            yield client
    except ServerUnreachable as error:
        print_error(str(error))
        raise typer.Exit(ExitCode.NO_VERDICT) from None


def with_commit(spec: JobSpec, client: Client) -> JobSpec:
    """Adds the commit and its surroundings. An A/A check says nothing of those that git finds."""
    git, run = Repository(Path.cwd()), pipeline_run(os.environ)
    given = Place(spec.commit, spec.base, spec.branch, spec.pr)
    place = given if spec.aa else find_place(given, run, git)
    if not (given.base or place.pr or spec.flag or spec.before):
        place = _on_nearest_stored_base(place, git, client)
    if given.base and not (spec.flag or spec.aa):
        check_order(place, git)
    if place.describe() != given.describe():
        print_note(f"Found {place.describe()}.")
    if place.commit:
        author, title = find_author_and_title(place.commit, run, git)
        spec = replace(
            spec, author=spec.author or author or None, title=spec.title or title or None
        )
    return replace(spec, **asdict(place))


def _on_nearest_stored_base(place: Place, git: Repository, client: Client) -> Place:
    """One commit whose pipeline broke must not leave the next with nothing to compare with."""
    older = git.first_parents(place.base, _BASES_TRIED) if place.base else []
    base = next(filter(client.has_build_of, older), place.base)
    return with_ancestry(replace(place, base=base), git)


def fetch_explanation(
    client: Client, job_id: int, comparison: Comparison, out: Path
) -> Explanation:
    """The evidence can be large, so it comes too only if the report links to some of it."""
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
