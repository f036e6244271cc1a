"""How a command ends with the server's verdict on a job or a commit: reports, summary and exit."""

import os
from pathlib import Path
from typing import NoReturn

import typer

from analysis.errors import BadInput
from analysis.reports.comparison.markdown import render_markdown
from analysis.stats.comparison import Comparison
from analysis.stats.samples import Measurements
from lab.cli.job_summary import NO_VERDICT_FILE, job_summary, publish_summary, write_consequence
from lab.cli.out_folder import write_out
from lab.cli.terminal import ExitCode, print_error, print_note
from lab.cli.verdict_output import present, with_acceptance
from lab.client.api import Client
from lab.client.following import wait_for_delivery
from lab.client.replies import CommitStatus, JobStatus, StoredResult
from lab.client.submission import fetch_explanation


def present_job(client: Client, job_id: int, out: Path | None, as_json: bool) -> NoReturn:
    """Presents a job that has ended."""
    _present(client, client.job(job_id), client.samples(job_id), out, as_json)


def present_commit(
    client: Client, commit: CommitStatus, out: Path | None, as_json: bool
) -> NoReturn:
    """Presents the worst result of a commit that has no open job."""
    if len(commit.results) != 1:
        print_note("\n".join(commit.describe_results()))
    if not (commit.results and commit.comparison):
        raise typer.Exit(ExitCode.NO_VERDICT)
    worst = commit.results[0]
    if worst.job is None:
        present_import(client, worst, commit.comparison, out, as_json)
    # The job may since have been run again without answering, so the verdict is the commit's.
    facts = {"comparison": commit.comparison, "accepted": commit.accepted, "overruled_by": None}
    job = client.job(worst.job).model_copy(update=facts | {"no_verdict_blocks": worst.blocks})
    _present(client, job, client.comparison_samples(worst.id), out, as_json)


def present_import(
    client: Client,
    result: StoredResult,
    comparison: Comparison,
    out: Path | None,
    as_json: bool,
    more: dict[str, object] | None = None,
) -> NoReturn:
    if out:
        write_out(out, {NO_VERDICT_FILE: "block\n" if result.blocks else "warn\n"})
    summary = render_markdown(with_acceptance(comparison, result.accepted))
    publish_summary(summary, os.environ, stdout_is_taken=as_json)
    samples = client.comparison_samples(result.id) if out else Measurements()
    present(comparison, samples, out=out, as_json=as_json, accepted=result.accepted, more=more)


def check_status_can_gate(client: Client, project: str, commit: str | None) -> None:
    """Refuses to leave a job that no status would report, since nothing would then gate."""
    if not commit:
        raise BadInput("--leave needs a commit for the status. Commit, or give --commit.")
    if not client.project(project).has_forge:
        raise BadInput(
            f"The project {project} reports to no forge, so with --leave nothing would stop a "
            "slower app. Connect one under Settings → Integrations, or use --wait."
        )


def confirm_status(client: Client, commit: str, limit_s: float | None) -> None:
    """Returns once the forge has the status. Until then, a green pipeline could be merged."""
    delivery = wait_for_delivery(client, commit, limit_s)
    if delivery.state == "failed":
        raise BadInput(
            f"The job is submitted, but the forge refused its status. {delivery.outcome}"
        )
    if delivery.state != "delivered":
        print_error(f"The job is submitted, but its status is not on the forge. {delivery.outcome}")
        raise typer.Exit(ExitCode.NO_VERDICT)
    print_note("The forge has the commit's status, which gates from here on.")


def _present(
    client: Client, job: JobStatus, samples: Measurements, out: Path | None, as_json: bool
) -> NoReturn:
    write_consequence(out, job)
    if job.comparison is None:
        print_error(f"Job {job.id} is being run again. Wait for it with `pacegate wait {job.id}`.")
        raise typer.Exit(ExitCode.NO_VERDICT)
    comparison = job.standing(job.comparison)
    explanation = fetch_explanation(client, job.id, comparison, out) if out else None
    summary = job_summary(job, comparison)
    publish_summary(summary, os.environ, stdout_is_taken=as_json)
    present(
        comparison,
        samples,
        explanation,
        out=out,
        as_json=as_json,
        accepted=None if job.overruled_by else job.accepted,
        summary=summary,
        pools=job.pools,
    )
