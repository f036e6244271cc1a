"""Puts a job that someone asked for into the queue, and sees to what follows at once."""

from django.db import transaction

from scheduler.dispatch.timeouts import limit_hopeless_wait
from scheduler.jobs.attempts import enqueue
from scheduler.jobs.finalize import conclude
from scheduler.jobs.supersede import supersede
from scheduler.models import Attempt, Job


@transaction.atomic
def admit(job: Job) -> None:
    """Saves it. One that needs no phone, or that no phone could run, ends at once."""
    if attempt := enqueue(job):
        limit_hopeless_wait(attempt, job.created_at)
    # These lock other jobs, which must not happen while the caller holds a commit's lock.
    if attempt is None or attempt.state != Attempt.State.WAITING:
        transaction.on_commit(lambda: conclude(job, job.created_at), robust=True)
    transaction.on_commit(lambda: supersede(job, job.created_at), robust=True)
