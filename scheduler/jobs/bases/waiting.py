"""Queues the jobs whose wait for a base is over, and repeats those whose base came late."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from analysis.errors import BadInput
from analysis.stats.comparison import Failure, FailureKind
from scheduler.jobs.attempts import lock_job
from scheduler.jobs.bases.placement import move_to_nearest_base, search_again, should_wait
from scheduler.jobs.derived.reruns import rerun_on_its_pool
from scheduler.jobs.enqueue import enqueue
from scheduler.jobs.finalize import JUDGING_TIMEOUT, fail
from scheduler.models import CommitBuild, Job
from scheduler.tasks.isolation import log_and_continue

WATCHED_FOR = timedelta(days=7)


def follow_bases(now: datetime) -> None:
    """Safe in several processes at once, and needs nothing that a restart would lose."""
    has_come = Exists(
        CommitBuild.objects.filter(project=OuterRef("project"), commit=OuterRef("base"))
    )
    is_late = Q(has_come, state=Job.State.FINISHED, ended_at__gt=now - WATCHED_FOR)
    watching = Job.objects.filter(Q(base_due_at__isnull=False) | is_late, watches_base=True)
    for job in watching.select_related("project", "revision", "after").order_by("id"):
        with log_and_continue(f"find the base of {job}"):
            if job.base_due_at is None:
                _repeat_if_due(job, now)
            elif not should_wait(job, search_again(job), now):
                _end_wait(job, job.base_due_at, now)


def _end_wait(job: Job, due_at: datetime, now: datetime) -> None:
    try:
        with transaction.atomic():
            if (locked := lock_job(job.pk)).base_due_at:
                locked.base_due_at = None
                for each in move_to_nearest_base(locked):
                    enqueue(each, now)
    except BadInput as error:
        fail(job, Failure(kind=FailureKind.JOB, message=str(error)), now)
    except Exception as error:
        if now > due_at + JUDGING_TIMEOUT:
            message = f"The job could not be queued. The server's log has more on this: {error!r}"
            fail(job, Failure(kind=FailureKind.LAB, message=message), now)
        raise


@transaction.atomic
def _repeat_if_due(job: Job, now: datetime) -> None:
    job = lock_job(job.pk)
    if not Job.objects.filter(pk=job.pk, watches_base=True).update(watches_base=False):
        return
    if _is_still_in_doubt(job) and search_again(job).stand_in is None:
        try:
            rerun_on_its_pool(job, now)
        except BadInput:
            return  # Its files are gone, or the base's do not suit it. The result stands.


def _is_still_in_doubt(job: Job) -> bool:
    stored = job.comparison
    # A pull request's pass is in doubt too, since a gain in between may have hidden its slowdown.
    if stored is None or stored.acceptance_id or not (job.pull_request or stored.blocks):
        return False
    newer = Q(revision=job.revision, base=job.base)
    if job.pull_request:
        newer |= Q(pull_request=job.pull_request)
    later = job.project.jobs.filter(newer, pk__gt=job.pk, kind=job.kind)
    return not any(it.subject == job.subject for it in later)
