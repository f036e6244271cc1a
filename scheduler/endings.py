"""Ends a job. However it ends, it gets a comparison that says what happened."""

import logging
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from analysis.fingerprints import fingerprint
from analysis.models import SampleSet
from analysis.records import load_measurements, store_comparison
from analysis.stats.comparison import Comparison, Failure, FailureKind
from analysis.stats.samples import Measurements
from analysis.stats.verdicts import compare
from scheduler.attempts import lock_job
from scheduler.models import Attempt, Job

logger = logging.getLogger(__name__)


def conclude(job: Job, now: datetime) -> None:
    """Judges a job whose attempts have all ended. Safe to call at any time, and twice."""
    attempts = list(job.attempts.filter(retried=False).select_related("sample_set"))
    if not job.is_open or any(attempt.state in Attempt.OPEN for attempt in attempts):
        return
    sample_sets = [attempt.sample_set for attempt in attempts if attempt.sample_set]
    comparison = _judge(job, attempts, load_measurements(sample_sets))
    _end(job.pk, Job.State.FINISHED, comparison, sample_sets, now)


def _judge(job: Job, attempts: Sequence[Attempt], measurements: Measurements) -> Comparison:
    failures = [failure for attempt in attempts for failure in _failures(attempt)]
    conditions = [found for attempt in attempts if (found := attempt.result.conditions)]
    try:
        return compare(measurements, job.work.policy, failures=failures, conditions=conditions)
    except Exception as error:
        # The rule is pure, so a second try would fail too, and the job would never end.
        logger.exception("Could not judge %s", job)
        failure = Failure(kind=FailureKind.LAB, message=f"The samples cannot be judged: {error}")
        return compare(Measurements(), job.work.policy, failures=[*failures, failure])


def cancel(job: Job, now: datetime) -> None:
    """Its agent is told to stop at its next poll. A job that has ended stays as it is."""
    failure = Failure(kind=FailureKind.JOB, message="The job was cancelled.")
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
    sample_sets: Sequence[SampleSet],
    now: datetime,
) -> None:
    job = lock_job(job_id)
    if not job.is_open:
        return
    job.attempts.filter(state__in=Attempt.OPEN).update(state=Attempt.State.CANCELLED, ended_at=now)
    warnings = tuple(dict.fromkeys([*job.warnings, *comparison.warnings]))
    job.comparison = store_comparison(
        job.project,
        job.revision,
        comparison.model_copy(update={"warnings": warnings}),
        job.work.policy,
        sample_sets,
        subject=_subject(job),
    )
    job.state = state
    job.ended_at = now
    job.save()


def _subject(job: Job) -> str:
    scenarios = sorted(job.work.suite.scenarios)
    tests = job.after_tests.apk.package if job.after_tests else None
    return fingerprint(job.after.apk.package, tests, scenarios, job.flag, job.pool, job.serial)
