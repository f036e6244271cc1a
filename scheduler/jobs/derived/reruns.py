"""Measures a job again, as a new job."""

from datetime import datetime

from django.db import transaction

from analysis.errors import BadInput
from scheduler.jobs.attempts import lock_job
from scheduler.jobs.builds import require_files
from scheduler.jobs.derived.derive import derive
from scheduler.jobs.enqueue import enqueue
from scheduler.models import Job


def why_not_rerunnable(job: Job) -> str | None:
    if job.is_open:
        return f"Job {job.pk} has not ended. Wait for it, or cancel it first."
    if job.kind == Job.Kind.BISECTION:
        return f"Job {job.pk} is a step of a bisection. Start that bisection again instead."
    return None


def rerun(job: Job, now: datetime) -> Job:
    """Queues a rerun of the job, or returns the one that is still open."""
    if why_not := why_not_rerunnable(job):
        raise BadInput(why_not)
    require_files(job)
    with transaction.atomic():
        lock_job(job.pk)
        if underway := job.reruns.filter(state__in=Job.OPEN).first():
            return underway
        again = derive(job, rerun_of=job, created_at=now)
        enqueue(again)
    again.refresh_from_db()
    return again
