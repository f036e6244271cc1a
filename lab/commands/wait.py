"""`pacegate wait`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from lab.cli import server_options as shared
from lab.cli.terminal import ExitCode, JsonOption, print_error, progress_bar


def command(
    job: shared.JobArgument = None,
    commit: shared.CommitOption = None,
    project: shared.TokenProjectOption = None,
    timeout_s: Annotated[
        int | None,
        typer.Option(
            "--timeout", metavar="S", min=0, help="Then exit with 3, and leave the job running."
        ),
    ] = None,
    patience_s: shared.PatienceOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write reports here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Wait for a verdict that was asked for earlier, and end as `submit --wait` does.

    A job that was run again gives way to its latest run. One that a newer push replaced has no
    verdict. A commit gets the worst of its results that still stand, imports included.
    """
    from lab.cli.job_summary import write_consequence
    from lab.cli.out_folder import prepare_out
    from lab.cli.server_verdicts import present_commit, present_job
    from lab.client.following import named_commit, wait_for_commit, wait_for_job
    from lab.client.submission import connected

    commit = named_commit(job, commit)
    if out:
        prepare_out(out)
        write_consequence(out, None)
    started = time.monotonic()
    with connected(True, patience_s, project) as client:
        with progress_bar() as show_progress:

            def show(step: str, done_pct: int) -> None:
                show_progress(step, done_pct)
                if timeout_s is not None and time.monotonic() - started >= timeout_s:
                    print_error(f"No verdict within {timeout_s} s. The job goes on.")
                    raise typer.Exit(ExitCode.NO_VERDICT)

            if job:
                job = wait_for_job(client, job, show).id
            else:
                status = wait_for_commit(client, commit, show)
        if job:
            present_job(client, job, out, as_json)
        present_commit(client, status, out, as_json)
