"""Has a second phone of the pool measure a red again, if one is free."""

from datetime import datetime, timedelta

from django.db import transaction

from analysis.stats.comparison import Comparison, MetricComparison, Verdict
from scheduler.attempts import lock_job
from scheduler.matching import candidates
from scheduler.models import Attempt, Job
from scheduler.queue import fleet, request_of

PATIENCE = timedelta(seconds=20)
"""The phone was free. If it has not taken the attempt by then, other work got there first."""


def red_metrics(comparison: Comparison) -> list[MetricComparison]:
    """Worst first."""
    return [m for m in comparison.metrics if m.gating and m.verdict is Verdict.REGRESSED]


def wants_confirmation(job: Job, comparison: Comparison) -> bool:
    """A bisection confirms its own findings."""
    return comparison.verdict is Verdict.REGRESSED and job.kind != Job.Kind.BISECTION


@transaction.atomic
def queue_confirmation(first: Attempt, comparison: Comparison, now: datetime) -> bool:
    """False if no second phone is free, so that the job should end now."""
    job = lock_job(first.job_id)
    if not job.is_open or job.attempts.filter(confirms=first).exists():
        return True
    second = Attempt(
        job=job,
        number=first.number + 1,
        priority=first.priority,
        confirms=first,
        only=list(dict.fromkeys(metric.scenario for metric in red_metrics(comparison))),
        created_at=now,
        expires_at=now + PATIENCE,
    )
    if not any(phone.free for phone in candidates(request_of(second, now), fleet(now))):
        return False
    second.save()
    return True


def unconfirmed(job: Job, comparison: Comparison, second: Attempt | None) -> Comparison:
    """The first phone's verdict, saying why it stands alone."""
    why = "the job asked for one phone" if job.serial else "none of the pool was free"
    if second and second.device and second.result.fault:
        why = f"the attempt on {second.device} met a fault"
    warning = f"No second phone has confirmed the regression: {why}."
    return comparison.model_copy(update={"warnings": (*comparison.warnings, warning)})
