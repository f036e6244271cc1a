"""Measures a job again, as a new job."""

from datetime import datetime

from django.db import transaction

from analysis.errors import BadInput
from analysis.stats.comparison import PASSES
from scheduler.jobs.attempts import lock_job
from scheduler.jobs.bases.placement import move_to_nearest_base
from scheduler.jobs.builds import require_files
from scheduler.jobs.derived.derive import derive
from scheduler.jobs.enqueue import enqueue
from scheduler.jobs.status import overruling_result
from scheduler.models import Job


def why_not_rerunnable(job: Job) -> str | None:
    if job.is_open:
        return f"Job {job.pk} has not ended. Wait for it, or cancel it first."
    if job.kind == Job.Kind.BISECTION:
        return f"Job {job.pk} is a step of a bisection. Start that bisection again instead."
    if job.skip:
        return f"Job {job.pk} was skipped. To measure its commit, submit it without --skip."
    return None


def rerun(job: Job, now: datetime) -> Job:
    """Queues a rerun of the job, or returns the one that is still open.

    Of several pools it measures those that block or have no verdict or, if none does, all.
    """
    if job.pool_group is None:
        return rerun_on_its_pool(job, now)
    with transaction.atomic():
        jobs = job.on_each_pool()
        if underway := next((it for it in jobs if it.is_open and it.rerun_of_id), None):
            return underway
        if why_not := next(filter(None, map(why_not_rerunnable, jobs)), None):
            raise BadInput(why_not)
        unsettled = [it for it in jobs if not _is_settled(it)]
        again = [rerun_on_its_pool(it, now) for it in unsettled or jobs]
    return again[0]


def _is_settled(job: Job) -> bool:
    stored = overruling_result(job) or job.comparison
    return stored is not None and (stored.verdict in PASSES or stored.acceptance_id is not None)


def rerun_on_its_pool(job: Job, now: datetime) -> Job:
    if why_not := why_not_rerunnable(job):
        raise BadInput(why_not)
    require_files(job)
    with transaction.atomic():
        lock_job(job.pk)
        if underway := job.reruns.filter(state__in=Job.OPEN).first():
            return underway
        again = derive(job, rerun_of=job, created_at=now)
        for each in move_to_nearest_base(again) if job.base_search.stand_in else [again]:
            enqueue(each)
    again.refresh_from_db()
    return again
