"""Ends a job. However it ends, it gets a comparison that says what happened."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import Max

from analysis.commits.answers import update_verdict
from analysis.fingerprints import fingerprint
from analysis.models import StoredComparison
from analysis.results.store import store_comparison
from analysis.stats.comparison import Comparison, Failure, FailureKind
from analysis.stats.samples import Measurements
from analysis.stats.verdicts import compare, confirm, identical_sides
from scheduler.database_errors import is_passing
from scheduler.events import log_job_ended
from scheduler.explanations.queue import ask_for_explanation, explained, stored_explanation
from scheduler.jobs.attempts import lock_job
from scheduler.jobs.confirmation import queue_confirmations, unconfirmed, wants_confirmation
from scheduler.jobs.derived.bisection import bisect_if_due
from scheduler.jobs.samples import samples_of_shards
from scheduler.jobs.verdict import judge
from scheduler.models import Attempt, Bisection, Job
from scheduler.storage import StorageUnavailable
from scheduler.tasks.history import publish
from scheduler.tasks.isolation import contained

JUDGING_PATIENCE = timedelta(minutes=10)
"""A job whose judging still throws this long after its last attempt ends with no verdict."""

_INFORMS = {
    Job.Kind.CHANGE: StoredComparison.Informs.HISTORY,
    Job.Kind.AA: StoredComparison.Informs.NOTHING,
    Job.Kind.BISECTION: StoredComparison.Informs.NOTHING,
}


def conclude(job: Job, now: datetime) -> None:
    """Takes a job whose attempts have all ended as far as it can go. Safe at any time, and twice.

    The last shard's result has it ask for an explanation and, for a red, a second phone. Each of
    those calls it again when it is done, and the last one ends the job.
    """
    with contained(f"judge {job}"):
        try:
            _conclude(job, now)
        except Exception as error:
            if not (is_passing(error) or isinstance(error, StorageUnavailable)):
                _give_up_if_due(job, error, now)
            raise


def cancel(
    job: Job, now: datetime, why: str = "The job was cancelled.", superseded_by: Job | None = None
) -> None:
    """Its agents are told to stop at their next poll. A job that has ended stays as it is."""
    comparison = _unjudged(job, Failure(kind=FailureKind.CANCELLED, message=why))
    with transaction.atomic():
        if superseded_by and lock_job(job.pk).is_open:
            Job.objects.filter(pk=job.pk).update(superseded_by=superseded_by)
        _end(job.pk, Job.State.CANCELLED, comparison, [], now)


def _conclude(job: Job, now: datetime) -> None:
    # Read first: an explanation is stored together with the attempts' restored stacks.
    stored = stored_explanation(job)
    attempts = list(job.attempts.filter(retried=False).select_related("sample_set"))
    if not job.is_open or any(attempt.state in Attempt.OPEN for attempt in attempts):
        return
    if not job.needs_phone:
        _end(
            job.pk, Job.State.FINISHED, identical_sides(job.work.policy, job.work.expected), [], now
        )
        return
    shards = sorted((it for it in attempts if not it.confirms_id), key=lambda it: it.shard)
    confirmations = [it for it in attempts if it.confirms_id]
    is_pending = stored.explanation_json is None if stored else ask_for_explanation(shards, now)
    comparison = judge(shards)
    if wants_confirmation(job, comparison):
        if not confirmations and queue_confirmations(job, shards, comparison, now):
            return
        if measured := [it for it in confirmations if it.state == Attempt.State.MEASURED]:
            comparison = confirm(comparison, judge(measured))
        else:
            comparison = unconfirmed(job, comparison, confirmations)
    if not is_pending:  # The verdict may depend on the explanation, whose worker then comes here.
        explain = partial(explained, job, shards, stored=stored)
        _end(job.pk, Job.State.FINISHED, comparison, [*shards, *confirmations], now, explain)


def _give_up_if_due(job: Job, error: Exception, now: datetime) -> None:
    last_ended_at = job.attempts.aggregate(at=Max("ended_at"))["at"] or job.created_at
    if now > last_ended_at + JUDGING_PATIENCE:
        message = f"The job could not be judged. The server's log has more on this: {error!r}"
        comparison = _unjudged(job, Failure(kind=FailureKind.LAB, message=message))
        _end(job.pk, Job.State.FINISHED, comparison, [], now)


def _unjudged(job: Job, failure: Failure) -> Comparison:
    return compare(Measurements(), job.work.policy, job.work.expected, failures=[failure])


@transaction.atomic
def _end(
    job_id: int,
    state: Job.State,
    comparison: Comparison,
    attempts: Sequence[Attempt],
    now: datetime,
    explain: Callable[[Comparison], Comparison] = lambda comparison: comparison,
) -> None:
    job = lock_job(job_id)
    if not job.is_open:
        return
    job.attempts.filter(state__in=Attempt.OPEN).update(state=Attempt.State.CANCELLED, ended_at=now)
    warnings = tuple(dict.fromkeys([*job.warnings, *comparison.warnings]))
    later = Job.objects.filter(revision=job.revision_id or 0, pk__gt=job.pk)
    job.comparison = store_comparison(
        job.project,
        job.placement,
        comparison.model_copy(update={"warnings": warnings}),
        samples_of_shards([attempt for attempt in attempts if not attempt.confirms_id]),
        attempts[0].policy if attempts else job.work.policy,
        [attempt.sample_set for attempt in attempts if attempt.sample_set],
        subject=job.subject,
        app=job.after.apk.package,
        judged=fingerprint(job.work.after.build, job.work.after.tests),
        flag=job.flag,
        informs=_INFORMS[Job.Kind(job.kind)],
        is_latest=not later.exclude(comparison=None).exists(),
        explain=explain,
    )
    publish(job.comparison)
    job.state, job.ended_at = state, now
    job.save()
    log_job_ended(job)
    if job.revision:
        update_verdict(job.revision)  # Only now is it known when this answer was asked for.
    if state == Job.State.CANCELLED:
        Bisection.objects.filter(steps=job).update(state=Bisection.State.CANCELLED, ended_at=now)
    bisect_if_due(job, now)
