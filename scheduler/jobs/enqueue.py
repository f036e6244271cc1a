"""Puts a job that someone asked for into the queue, and sees to what follows at once."""

from django.db import transaction

from analysis.commits.answers import answers_of
from scheduler.dispatch.phones import fleet
from scheduler.dispatch.policy.matching import Needs
from scheduler.dispatch.timeouts import limit_hopeless_wait
from scheduler.jobs.attempts import enqueue, needs_of
from scheduler.jobs.finalize import conclude
from scheduler.jobs.status import uncleared_runs
from scheduler.jobs.supersede import supersede
from scheduler.models import Attempt, Job


@transaction.atomic
def admit(job: Job) -> None:
    """Saves it. One that needs no phone, or that no phone could run, ends at once."""
    if attempt := enqueue(job, _asking_again(job)):
        limit_hopeless_wait(attempt, job.created_at)
    # These lock other jobs, which must not happen while the caller holds a commit's lock.
    if attempt is None or attempt.state != Attempt.State.WAITING:
        transaction.on_commit(lambda: conclude(job, job.created_at), robust=True)
    transaction.on_commit(lambda: supersede(job, job.created_at), robust=True)


def _asking_again(job: Job) -> Needs:
    """Has a rerun measure what is disputed as a red would be, and on the same model of phone."""
    earlier = answers_of(uncleared_runs(job))
    disputed = {name: it.pool for it in earlier for name in it.troubled & {*it.setups, *it.failed}}
    policy = job.work.policy.model_copy(update={"disputed": tuple(sorted(disputed))})
    job.work = job.work.model_copy(update={"policy": policy})
    pools = {phone.pool for phone in fleet(job.created_at)} if disputed else set()
    pool = job.pool or next((it for it in disputed.values() if it in pools), "")
    return needs_of(job).model_copy(update={"pool": pool})
