"""What a waiting `submit` leaves for its pipeline: a summary, and what no verdict should mean."""

import tempfile
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import typer

from analysis.reports.comparison.markdown import render_markdown
from analysis.reports.comparison.pools import pools_as_markdown
from analysis.stats.comparison import Comparison, Verdict
from lab.cli.out_folder import write_out
from lab.cli.terminal import print_warning
from lab.cli.verdict_output import with_acceptance
from lab.client.ci_environment import Variables
from lab.client.replies import JobStatus

NO_VERDICT_FILE = "no-verdict.txt"

Consequence = Literal["warn", "block", "ignore"]
_SENTENCES: dict[Consequence, str] = {
    "warn": "No verdict is a warning in this project. ",
    "block": "No verdict blocks. ",
    "ignore": "A newer push replaced this job, which is no failure. ",
}


def consequence_of_no_verdict(job: JobStatus | None) -> Consequence:
    if job and job.superseded_by:
        return "ignore"
    return "warn" if job and not (job.no_verdict_blocks or job.overruled_by) else "block"


def write_consequence(out: Path | None, job: JobStatus | None) -> None:
    """Writes no-verdict.txt. Call it whenever more is known, in case the server is then lost."""
    if out:
        write_out(out, {NO_VERDICT_FILE: f"{consequence_of_no_verdict(job)}\n"})


def job_summary(job: JobStatus, comparison: Comparison) -> str:
    has_none = comparison.verdict is Verdict.INCONCLUSIVE and not job.accepted
    consequence = _SENTENCES[consequence_of_no_verdict(job)] if has_none else ""
    link = f"[Job {job.id} in Pacegate]({quote(job.url, safe=':/%[]')})"
    pools = f"{pools_as_markdown(job.pools)}\n\n" if job.pools else ""
    report = render_markdown(with_acceptance(comparison, job.accepted))
    return f"{pools}{report}\n{consequence}{link}\n"


def publish_summary(summary: str, variables: Variables, *, stdout_is_taken: bool) -> None:
    """Shows the summary on GitHub or Azure. GitLab keeps summary.md as an artefact instead."""
    try:
        if variables.get("GITHUB_ACTIONS") and (path := variables.get("GITHUB_STEP_SUMMARY")):
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(f"\n{summary}")
        elif variables.get("TF_BUILD") and (folder := variables.get("AGENT_TEMPDIRECTORY")):
            # The agent reads the file later, and empties this folder after the job.
            upload = Path(tempfile.mkdtemp(dir=folder), "Pacegate.md")
            upload.write_text(summary, encoding="utf-8")
            typer.echo(f"##vso[task.uploadsummary]{upload}", err=stdout_is_taken)
    except OSError as error:
        print_warning(f"The job summary was not written: {error}")
