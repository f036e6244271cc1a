"""Puts a job that someone asked for into the queue, and sees to what follows at once."""

from django.db import transaction

from scheduler.attempts import enqueue
from scheduler.endings import conclude
from scheduler.models import Attempt, Job
from scheduler.superseding import supersede
from scheduler.timeouts import limit_hopeless_wait


@transaction.atomic
def admit(job: Job) -> None:
    """Saves it. One that needs no phone, or that no phone could run, ends at once."""
    if attempt := enqueue(job):
        limit_hopeless_wait(attempt, job.created_at)
    # These lock other jobs, which must not happen while the caller holds a commit's lock.
    if attempt is None or attempt.state != Attempt.State.WAITING:
        transaction.on_commit(lambda: conclude(job, job.created_at), robust=True)
    transaction.on_commit(lambda: supersede(job, job.created_at), robust=True)
