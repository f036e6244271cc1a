"""`pacegate status`."""

from typing import TYPE_CHECKING

import typer

from lab.cli import server_options as shared
from lab.cli.terminal import ExitCode, JsonOption, print_json, stdout

if TYPE_CHECKING:
    from lab.client.replies import JobStatus


def command(
    job: shared.JobArgument = None,
    commit: shared.CommitOption = None,
    project: shared.TokenProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say where a job or a commit stands, without waiting.

    It exits as `wait` would, and with 3 while there is no verdict yet. The JSON is the API's.
    """
    from lab.cli.verdict_output import exit_code
    from lab.client.following import latest_run, named_commit
    from lab.client.replies import CommitStatus
    from lab.client.submission import connected

    commit = named_commit(job, commit)
    with connected(project=project) as client:
        found = latest_run(client, job) if job else client.commit(commit)
        if isinstance(found, CommitStatus):
            lines = [f"Commit {found.commit}: {found.url}"]
            lines += (_line(client.job(it)) for it in found.open_jobs)
            lines += found.describe_results()
            comparison = found.comparison if found.results and not found.is_open else None
            accepted = found.accepted
        else:
            lines = [_line(found), *(f"{it.pool}: {it.verdict or it.state}" for it in found.pools)]
            lines.append(found.url)
            comparison = found.comparison and found.standing(found.comparison)
            accepted = None if found.overruled_by else found.accepted
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        stdout.print("\n".join(lines), soft_wrap=True)
    raise typer.Exit(exit_code(comparison, accepted) if comparison else ExitCode.NO_VERDICT)


def _line(job: "JobStatus") -> str:
    if job.comparison is None:
        return f"Job {job.id} is {job.state}. {job.describe().step}"
    comparison = job.standing(job.comparison)
    outcome = "accepted" if job.accepted and not job.overruled_by else comparison.verdict
    return f"Job {job.id} is {job.state}: {outcome}. {comparison.sentence}"
