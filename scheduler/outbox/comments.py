"""The one comment of a pull request."""

from collections.abc import Iterator

from analysis.models import Project, StoredComparison
from analysis.reports.comparison.markdown import escape, render_brief
from analysis.reports.comparison.pools import pools_as_markdown
from analysis.reports.wording import short_commit
from analysis.stats.comparison import Verdict
from analysis.stats.sentences import counted
from scheduler.jobs.owners import owners_in
from scheduler.jobs.pool_groups import pool_results
from scheduler.models import Job
from scheduler.outbox.commit_state import CheckState, CommitCheck, job_of
from scheduler.outbox.links import link_to

# GitHub refuses a body over 65,536 characters, GitLab over 1,000,000. Azure DevOps states no limit.
MAX_CHARS = 65_536
_SIZES = ((5, 8), (3, 3), (1, 1))
"""Results, and metrics for each: the first that fits is used. The last always does."""
_SIGNS: dict[str, str] = {
    Verdict.FAILED: "❌",
    Verdict.REGRESSED: "❌",
    Verdict.INCONCLUSIVE: "⚠️",
    "measuring": "⏳",
}


def marker_of(project: Project) -> str:
    """Returns a comment's first line: a link that nothing uses, so that Markdown hides it."""
    return f"[//]: # (pacegate:{project.name})"


def render_comment(check: CommitCheck) -> str:
    for results, rows in _SIZES:
        body = "\n\n".join(filter(None, _blocks(check, results, rows)))
        if len(body) <= MAX_CHARS:
            break
    return body


def _blocks(check: CommitCheck, results: int, rows: int) -> Iterator[str]:
    revision = check.revision
    outcome = "measuring" if check.is_pending and not check.blocks else check.answers[0].outcome
    word = "no verdict" if outcome == Verdict.INCONCLUSIVE else outcome
    yield marker_of(revision.project)
    yield f"### {_SIGNS.get(outcome, '✅')} Pacegate, {escape(revision.project.name)}: {word}"
    if check.virtual:
        yield "> Measured on **virtual phones**. These figures say nothing about real hardware."
    yield from (
        pools_as_markdown(pool_results(it), 3 * rows) for it in _pool_groups(check)[:results]
    )
    for answer in check.answers[:results]:
        if len(check.answers) > 1 or answer.flag:
            yield f"#### {escape(_question(answer))}: {answer.outcome}"
        if accepted := answer.acceptance:
            yield f"**Accepted** by {escape(accepted.by)}: {escape(accepted.reason)}"
        yield render_brief(answer.comparison, rows)
        yield f"[Open the full report]({link_to(job_of(answer) or answer)})"
    yield _owners(check)
    if (more := len(check.answers) - results) > 0:
        yield f"{counted(more, 'more result')} left out, none of them worse."
    yield _next_step(check)
    commit = escape(short_commit(revision.commit))
    yield f"For commit [{commit}]({check.link}). This comment is edited as results arrive."


def _next_step(check: CommitCheck) -> str:
    if check.open_jobs:
        return f"Still measuring: {counted(check.open_jobs, 'job')} to go."
    if check.is_pending:
        return escape(check.description)
    if check.state is CheckState.WARNING:
        return "This is a warning, and does not block."
    if check.state is CheckState.UNDECIDED:
        return f"No verdict blocks. Fix the cause, run it again, or [accept it]({check.link})."
    if check.blocks and (worst := check.answers[0]).can_be_accepted:
        what = "the regression" if worst.outcome == Verdict.REGRESSED else "the change to the suite"
        return f"Push a fix or, if it is worth its cost, [accept {what}]({check.link})."
    return ""


def _owners(check: CommitCheck) -> str:
    """Names the owners of what is red, as text that mentions nobody."""
    red = [name for answer in check.answers for name in answer.comparison.red_scenarios]
    if not red:
        return ""
    owners = owners_in(check.revision.project_id, check.revision.commit)
    names = dict.fromkeys(name for scenario in red for name in owners.of(scenario).owners)
    return f"Owned by {escape(', '.join(names))}." if names else ""


def _pool_groups(check: CommitCheck) -> list[list[Job]]:
    """Returns the jobs of each submission to several pools that has an answer here, worst first."""
    jobs = filter(None, map(job_of, check.answers))
    return [
        job.on_each_pool() for job in {it.pool_group: it for it in jobs if it.pool_group}.values()
    ]


def _question(answer: StoredComparison) -> str:
    job = job_of(answer)
    if job is None:
        return ", ".join(filter(None, ("Imported results", answer.phones)))
    parts = (job.after.apk.package, job.flag and f"flag {job.flag}", job.pool, job.serial)
    return ", ".join(filter(None, parts))
