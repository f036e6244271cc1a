"""Queues an attempt, and decides what follows one that met a fault."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings

from devices.messages import Fault, Work
from scheduler.models import Attempt, Job, Priority

BACKGROUND_PATIENCE = 12
"""Background work may have to wait for the night, so it gets this many queue time-outs."""


def lock_job(job_id: int) -> Job:
    """Every change to a job's attempts takes this lock first, within a transaction."""
    return Job.objects.select_for_update().get(pk=job_id)


def queue_attempt(job: Job, now: datetime, number: int = 1) -> None:
    timeouts = BACKGROUND_PATIENCE if job.priority == Priority.BACKGROUND else 1
    expires_at = now + timedelta(seconds=settings.QUEUE_TIMEOUT_S * timeouts)
    job.attempts.create(number=number, priority=job.priority, created_at=now, expires_at=expires_at)


def retry_if_due(attempt: Attempt, fault: Fault, now: datetime) -> None:
    """The lab's fault is retried, a bounded number of times. The job's is final."""
    if attempt.confirms_id:
        return  # There is a verdict already, and people are waiting for it.
    if fault.owner == "lab" and attempt.number < settings.MAX_ATTEMPTS:
        Attempt.objects.filter(pk=attempt.pk).update(retried=True)
        Job.objects.filter(pk=attempt.job_id).update(state=Job.State.QUEUED)
        queue_attempt(attempt.job, now, attempt.number + 1)


def without_recordings(work: Work, only: Sequence[str] | None = None) -> Work:
    """For work that measures again what another attempt has already recorded."""
    suite = work.suite.model_copy(update={"record": "never"})
    return work.model_copy(update={"suite": suite, "only": tuple(only) if only else None})
