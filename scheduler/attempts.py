"""Queues an attempt, and decides what follows one that met a fault."""

from datetime import datetime, timedelta

from django.conf import settings

from devices.messages import Fault
from scheduler.models import Attempt, Job


def lock_job(job_id: int) -> Job:
    """Every change to a job's attempts takes this lock first, within a transaction."""
    return Job.objects.select_for_update().get(pk=job_id)


def queue_attempt(job: Job, now: datetime, number: int = 1) -> None:
    expires_at = now + timedelta(seconds=settings.QUEUE_TIMEOUT_S)
    job.attempts.create(number=number, created_at=now, expires_at=expires_at)


def retry_if_due(attempt: Attempt, fault: Fault, now: datetime) -> None:
    """The lab's fault is retried, a bounded number of times. The job's is final."""
    if fault.owner == "lab" and attempt.number < settings.MAX_ATTEMPTS:
        Attempt.objects.filter(pk=attempt.pk).update(retried=True)
        Job.objects.filter(pk=attempt.job_id).update(state=Job.State.QUEUED)
        queue_attempt(attempt.job, now, attempt.number + 1)
