"""The jobs of one submission to several pools, which answer, end and are accepted together."""

from collections.abc import Sequence
from datetime import datetime

from analysis.commits.answers import WORST_FIRST, current_results
from analysis.models import StoredComparison
from analysis.reports.comparison.pools import PoolResult, scenario_results
from analysis.stats.comparison import Verdict
from devices.protocol.messages import Progress
from scheduler.jobs.finalize import cancel
from scheduler.jobs.status import QueueStatus, job_status, overruling_result
from scheduler.models import Job
from scheduler.outbox.links import link_to


def deciding_job(jobs: Sequence[Job]) -> Job:
    """Returns the job that speaks for all: one that is open, or else the one that did worst."""

    def rank(job: Job) -> tuple[object, ...]:
        if (stored := job.comparison) is None:
            return 0, job.state != Job.State.RUNNING
        stored = overruling_result(job) or stored
        comparison = stored.comparison
        worst_pct = max((abs(it.change_pct or 0) for it in comparison.regressions), default=0)
        order = WORST_FIRST.index(stored.outcome), not stored.own_fault, -worst_pct
        return 1, not stored.blocks, *order, not comparison.loosened

    return min(jobs, key=rank) if len(jobs) > 1 else jobs[0]


def group_status(jobs: Sequence[Job]) -> QueueStatus:
    """Returns where the pool that has the furthest to go stands."""
    if len(jobs) == 1 or not any(job.is_open for job in jobs):
        return job_status(jobs[0])
    underway = {job: job_status(job) for job in jobs if job.is_open}
    done_pct = {job: it.progress.done_pct if it.progress else 0 for job, it in underway.items()}
    last = min(underway, key=done_pct.__getitem__)
    status, done = underway[last], len(jobs) - len(underway)
    if last.base_due_at:
        return status
    reason = status.waiting_reason and f"{last.phones}: {status.waiting_reason}"
    if all(job.state == Job.State.QUEUED for job in jobs):
        return QueueStatus(status.queue_position, reason)
    step = reason or f"{last.phones}: {status.progress.step if status.progress else 'Judging'}"
    progress = Progress(
        step=f"{done} of {len(jobs)} pools done. {step}",
        done_pct=(100 * done + sum(done_pct.values())) // len(jobs),
    )
    return QueueStatus(waiting_reason=reason, progress=progress)


def cancel_group(job: Job, now: datetime) -> list[Job]:
    """Cancels a job on every pool, and returns those that were still open."""
    cancelled = [it for it in job.on_each_pool() if it.is_open]
    for each in cancelled:
        cancel(each, now)
    return cancelled


def job_to_bisect(job: Job, scenario: str) -> Job:
    """Returns the job itself or, if only another pool saw the regression, that pool's."""

    def is_red(it: Job) -> bool:
        red = it.comparison.comparison.regressions if it.comparison else ()
        return any(scenario in ("", metric.scenario) for metric in red)

    return next(filter(is_red, (job, *job.on_each_pool())), job)


def results_in_group(stored: StoredComparison) -> list[StoredComparison]:
    """Returns a result, and then those of the other pools of its submission."""
    job: Job | None = getattr(stored, "job", None)
    others = [it for it in job.on_each_pool() if it.phones != job.phones] if job else []
    return [stored, *(it.comparison for it in others if it.comparison)]


def has_other_blocking_results(stored: StoredComparison) -> bool:
    """Whether its commit is also blocked by a result that is not accepted together with it."""
    together = [it for it in results_in_group(stored) if it.can_be_accepted]
    results = current_results(stored.revision) if stored.revision else []
    return any(it.blocks and it not in together for it in results)


def pool_results(jobs: Sequence[Job]) -> list[PoolResult]:
    """Returns a column of the table for each job, or none for a submission to one pool."""
    return [_pool_result(job) for job in jobs] if len(jobs) > 1 else []


def _pool_result(job: Job) -> PoolResult:
    # A rerun that measured nothing must not hide the red that still stands.
    stored = overruling_result(job) or job.comparison
    return PoolResult(
        pool=job.phones,
        job=job.pk,
        url=link_to(job),
        state=job.state,
        verdict=Verdict(stored.verdict) if stored else None,
        blocks=stored.blocks if stored else None,
        accepted=bool(stored and stored.acceptance_id),
        scenarios=scenario_results(stored.comparison) if stored else (),
    )
