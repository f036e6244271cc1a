"""Puts a job that someone asked for into the queue, and sees to what follows at once."""

from datetime import datetime

from django.db import transaction

from analysis.commits.answers import answers_of
from analysis.commits.lineage import Lineage
from analysis.commits.revisions import lineage_of
from analysis.models import Revision
from scheduler.dispatch.phones import fleet
from scheduler.dispatch.policy.matching import Needs
from scheduler.dispatch.timeouts import shorten_wait_if_unfit
from scheduler.jobs.advance import advance
from scheduler.jobs.attempts import needs_of, save_job
from scheduler.jobs.bases.earlier_runs import passed_with_same_builds
from scheduler.jobs.finalize import cancel
from scheduler.jobs.status import uncleared_runs
from scheduler.models import Attempt, Job
from scheduler.storage.apk_diffs import store_apk_diff


@transaction.atomic
def enqueue(job: Job, now: datetime | None = None) -> None:
    """Saves it. One that needs no phone, or that no phone could run, ends at once."""
    now = now or job.created_at
    needs = _needs_with_disputes(job, now)
    if job.merge_queue and not (job.base_due_at or job.rerun_of_id):
        job.same_as = passed_with_same_builds(job)
    if attempt := save_job(job, needs, now):
        shorten_wait_if_unfit(attempt, now)
    if job.has_before:
        transaction.on_commit(lambda: store_apk_diff(job), robust=True)
    # These lock other jobs, which must not happen while the caller holds a commit's lock.
    if attempt is None or attempt.state != Attempt.State.WAITING:
        transaction.on_commit(lambda: advance(job, now), robust=True)
    transaction.on_commit(lambda: _supersede(job, now), robust=True)


def _needs_with_disputes(job: Job, now: datetime) -> Needs:
    """Has a rerun measure what is disputed as a red would be, and on the same model of phone."""
    earlier = answers_of(uncleared_runs(job))
    disputed = {name: it.pool for it in earlier for name in it.troubled & {*it.setups, *it.failed}}
    policy = job.work.policy.model_copy(update={"disputed": tuple(sorted(disputed))})
    job.work = job.work.model_copy(update={"policy": policy})
    pools = {phone.pool for phone in fleet(now)} if disputed else set()
    pool = job.pool or next((it for it in disputed.values() if it in pools), "")
    return needs_of(job).model_copy(update={"pool": pool})


def _supersede(job: Job, now: datetime) -> None:
    """Cancels the jobs that a later push makes useless. Of two at once, one sees both."""
    if job.pull_request is None or job.revision is None or job.kind != Job.Kind.CHANGE:
        return
    siblings = Job.objects.filter(
        project=job.project_id, pull_request=job.pull_request, state__in=Job.OPEN, kind=job.kind
    )
    others = siblings.filter(merge_queue=job.merge_queue).exclude(revision=job.revision)
    others = others.select_related("revision")
    if not (rivals := [other for other in others if _asks_the_same(other, job)]):
        return
    lineage = lineage_of(job.project_id)
    for rival in rivals:
        first, second = (rival, job) if rival.pk < job.pk else (job, rival)
        old, new = first.revision, second.revision
        if old and new and _is_later(new, old, lineage):
            why = f"A later push, {new.commit[:12]}, took its place. See {second}."
            cancel(first, now, why, superseded_by=second)


def _asks_the_same(one: Job, other: Job) -> bool:
    """A submission to several pools asks as a whole, since a push may change which they are."""
    pool = other.pool if one.pool_group or other.pool_group else one.pool
    return one.subject_on(pool) == other.subject


def _is_later(commit: Revision, other: Revision, lineage: Lineage) -> bool:
    """Whether it came later by ancestry or, as after a force-push, by when it was first seen."""
    if lineage.between(commit.commit, other.commit):
        return False
    return bool(lineage.between(other.commit, commit.commit)) or commit.pk > other.pk
