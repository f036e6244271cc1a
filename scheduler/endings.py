"""Ends a job. However it ends, it gets a comparison that says what happened."""

import logging
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from analysis.fingerprints import fingerprint
from analysis.models import StoredComparison
from analysis.records import store_comparison
from analysis.stats.comparison import Comparison, Failure, FailureKind
from analysis.stats.samples import Measurements
from analysis.stats.verdicts import compare, confirm, identical_sides
from scheduler.attempts import lock_job
from scheduler.bisecting import bisect_if_due
from scheduler.confirming import queue_confirmation, unconfirmed, wants_confirmation
from scheduler.explanation_queue import explained
from scheduler.models import Attempt, Bisection, Job
from scheduler.samples import attempt_samples

logger = logging.getLogger(__name__)

_INFORMS = {
    Job.Kind.CHANGE: StoredComparison.Informs.HISTORY,
    Job.Kind.AA: StoredComparison.Informs.NOTHING,
    Job.Kind.BISECTION: StoredComparison.Informs.NOTHING,
}


def conclude(job: Job, now: datetime) -> None:
    """Judges a job whose attempts have all ended. Safe to call at any time, and twice."""
    attempts = list(job.attempts.filter(retried=False).select_related("sample_set"))
    if not job.is_open or any(attempt.state in Attempt.OPEN for attempt in attempts):
        return
    if not job.needs_phone:
        _end(job.pk, Job.State.FINISHED, identical_sides(job.work.policy), [], now)
        return
    first, second = attempts[0], next((it for it in attempts if it.confirms_id), None)
    comparison = judge_attempt(first)
    if second and second.state == Attempt.State.MEASURED:
        comparison = confirm(comparison, judge_attempt(second))
    elif wants_confirmation(job, comparison):
        if second is None and queue_confirmation(first, comparison, now):
            return
        comparison = unconfirmed(job, comparison, second)
    if final := explained(job, comparison):
        _end(job.pk, Job.State.FINISHED, final, attempts, now)


def judge_attempt(attempt: Attempt) -> Comparison:
    measurements, policy, failures = attempt_samples(attempt), attempt.policy, _failures(attempt)
    conditions = [found] if (found := attempt.result.conditions) else []
    try:
        return compare(measurements, policy, failures=failures, conditions=conditions)
    except Exception as error:
        # The rule is pure, so a second try would fail too, and the job would never end.
        logger.exception("Could not judge %s", attempt)
        failure = Failure(kind=FailureKind.LAB, message=f"The samples cannot be judged: {error}")
        return compare(Measurements(), policy, failures=[*failures, failure])


def cancel(job: Job, now: datetime, why: str = "The job was cancelled.") -> None:
    """Its agent is told to stop at its next poll. A job that has ended stays as it is."""
    failure = Failure(kind=FailureKind.CANCELLED, message=why)
    comparison = compare(Measurements(), job.work.policy, failures=[failure])
    _end(job.pk, Job.State.CANCELLED, comparison, [], now)


def _failures(attempt: Attempt) -> Sequence[Failure]:
    result = attempt.result
    if result.fault is None:
        return result.failures
    message = result.fault.message
    if result.fault.owner == "lab" and attempt.number > 1:
        message = f"The lab gave up after {attempt.number} attempts. The last one: {message}"
    return [Failure(kind=FailureKind(result.fault.owner), message=message)]


@transaction.atomic
def _end(
    job_id: int,
    state: Job.State,
    comparison: Comparison,
    attempts: Sequence[Attempt],
    now: datetime,
) -> None:
    job = lock_job(job_id)
    if not job.is_open:
        return
    job.attempts.filter(state__in=Attempt.OPEN).update(state=Attempt.State.CANCELLED, ended_at=now)
    warnings = tuple(dict.fromkeys([*job.warnings, *comparison.warnings]))
    job.comparison = store_comparison(
        job.project,
        job.placement,
        comparison.model_copy(update={"warnings": warnings}),
        attempts[0].policy if attempts else job.work.policy,
        [attempt.sample_set for attempt in attempts if attempt.sample_set],
        subject=job.subject,
        judged=fingerprint(job.work.after.build, job.work.after.tests),
        flag=job.flag,
        informs=_INFORMS[Job.Kind(job.kind)],
    )
    job.state = state
    job.ended_at = now
    job.save()
    if state == Job.State.CANCELLED:
        Bisection.objects.filter(steps=job).update(state=Bisection.State.CANCELLED, ended_at=now)
    bisect_if_due(job, now)
