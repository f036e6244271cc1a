"""The background work: notices what has gone silent, so that nothing waits for ever."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils.timesince import timesince

from analysis.sweeping import sweep_history
from devices.fleet import drop_unanswered_onboardings, mark_silent_hosts_offline
from devices.messages import AttemptResult, Fault
from scheduler.aa_checks import make_way_for_real_work, schedule_aa_checks
from scheduler.attempts import lock_job, retry_if_due
from scheduler.bisecting import advance_bisections
from scheduler.endings import conclude
from scheduler.models import Attempt, Job
from scheduler.queue import waiting_reason


def sweep(now: datetime) -> None:
    """Safe to run at any time, and in several processes at once."""
    mark_silent_hosts_offline(now - timedelta(seconds=settings.LEASE_S))
    drop_unanswered_onboardings(now)
    for attempt in Attempt.objects.filter(state__in=Attempt.OPEN, expires_at__lte=now):
        _expire(attempt, now)
    # These waited for an explanation, or the server stopped between their result and its verdict.
    unjudged = Job.objects.filter(state__in=Job.OPEN).exclude(attempts__state__in=Attempt.OPEN)
    for job in unjudged:
        conclude(job, now)
    advance_bisections(now)
    make_way_for_real_work(now)
    schedule_aa_checks(now)
    sweep_history(now)


@transaction.atomic
def _expire(attempt: Attempt, now: datetime) -> None:
    lock_job(attempt.job_id)
    fault = Fault(owner="lab", message=_why_expired(attempt, now))
    overdue = Attempt.objects.filter(pk=attempt.pk, state=attempt.state, expires_at__lte=now)
    expired = overdue.update(
        state=Attempt.State.EXPIRED,
        result_json=AttemptResult(fault=fault).model_dump(mode="json", include={"fault"}),
        ended_at=now,
    )
    if expired and attempt.state == Attempt.State.LEASED:
        retry_if_due(attempt, fault, now)


def _why_expired(attempt: Attempt, now: datetime) -> str:
    if attempt.state == Attempt.State.LEASED:
        return (
            f"The agent of {attempt.device} stopped reporting on the attempt, so its lease "
            "expired. Check the agent's log and its network."
        )
    waited = timesince(attempt.created_at, now).replace("\N{NO-BREAK SPACE}", " ")
    return f"No phone took the job in {waited}. {waiting_reason(attempt, now)}"
