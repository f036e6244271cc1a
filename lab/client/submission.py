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
from analysis.formats.apk import read_build
from analysis.formats.r8.mapping import read_mapping
from analysis.reports.files import EVIDENCE_FOLDER
from analysis.stats.comparison import Comparison
from devices.agent.measurement.evidence import Evidence
from lab.cli.job_inputs import JobInputs, chosen_suite, job_inputs, packed_mocks
from lab.cli.job_options import JobOptions
from lab.cli.terminal import ExitCode, print_error, print_note, print_warning
from lab.client.api import Client, JobRequest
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


@contextmanager
def job_request(project: str, options: JobOptions) -> Iterator[JobRequest]:
    """Checks the files that the options name. A side that they leave out is the server's."""
    for mapping in filter(None, (options.before_mapping, options.after_mapping)):
        read_mapping(mapping)
    with _checked_files(options) as (builds, hashes, mocks):
        yield JobRequest(
            project,
            builds,
            hashes,
            suite=options.suite,
            mocks=mocks,
            before_mapping=options.before_mapping,
            after_mapping=options.after_mapping,
            flag=options.flag,
            rule=options.rule,
            allow=options.allow or (),
            aa=options.aa or bool(options.before and options.wants_aa_check),
        )


def placed(request: JobRequest, given: Place, client: Client) -> JobRequest:
    """Adds the commit and its surroundings. An A/A check says nothing of those that git finds."""
    git, run = Repository(Path.cwd()), pipeline_run(os.environ)
    place = given if request.aa else find_place(given, run, git)
    if not (given.base or place.pr or request.flag or "before" in request.builds):
        place = _on_nearest_stored_base(place, git, client)
    if given.base and not (request.flag or request.aa):
        check_order(place, git)
    if place.describe() != given.describe():
        print_note(f"Found {place.describe()}.")
    if place.commit:
        author, title = find_author_and_title(place.commit, run, git)
        request = replace(
            request, author=request.author or author or None, title=request.title or title or None
        )
    return replace(request, **asdict(place))


def _on_nearest_stored_base(place: Place, git: Repository, client: Client) -> Place:
    """One commit whose pipeline broke must not leave the next with nothing to compare with."""
    older = git.first_parents(place.base, _BASES_TRIED) if place.base else []
    base = next(filter(client.has_build_of, older), place.base)
    return with_ancestry(replace(place, base=base), git)


@contextmanager
def _checked_files(
    options: JobOptions,
) -> Iterator[tuple[dict[str, Path], dict[Path, str], Path | None]]:
    """The builds by field, the hashes that checking them gave, and the packed mocks."""
    if options.before or (options.after and options.flag):
        with job_inputs(options) as inputs:
            builds = _both_sides(inputs, options.shares_tests)
            yield builds, _hashes(inputs), inputs.files.get(inputs.work.mocks or "")
    elif options.after:
        with job_inputs(
            replace(
                options,
                before=options.after,
                before_tests=None,
                tests=options.after_tests or options.tests,
            )
        ) as inputs:
            builds = {"after": inputs.files[inputs.work.after.build]} | _test_apks(options)
            yield builds, _hashes(inputs), inputs.files.get(inputs.work.mocks or "")
    else:
        with tempfile.TemporaryDirectory(prefix="pacegate-") as folder:
            mocks = packed_mocks(chosen_suite(options), options.suite, Path(folder, "mocks.json"))
            yield _test_apks(options), {}, mocks


def _hashes(inputs: JobInputs) -> dict[Path, str]:
    return {path: sha256 for sha256, path in inputs.files.items()}


def _test_apks(options: JobOptions) -> dict[str, Path]:
    named = {
        "tests": options.tests,
        "before_tests": options.before_tests,
        "after_tests": options.after_tests,
    }
    apks = {field: path for field, path in named.items() if path}
    for path in apks.values():
        read_build(path, str(path))
    return apks


def _both_sides(inputs: JobInputs, shares_tests: bool) -> dict[str, Path]:
    """A file that both sides share is sent once. Each side's own is sent as its own."""
    before, after = inputs.work.before, inputs.work.after
    hashes = {"before": None if before.flags else before.build, "after": after.build}
    if shares_tests:
        hashes["tests"] = after.tests
    else:
        hashes |= {"before_tests": before.tests, "after_tests": after.tests}
    return {field: inputs.files[sha256] for field, sha256 in hashes.items() if sha256}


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
