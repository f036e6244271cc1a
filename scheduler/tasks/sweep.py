"""The background work: notices what has gone silent, so that nothing waits for ever."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef

from devices.inventory.fleet import mark_silent_hosts_offline
from scheduler.dispatch.timeouts import expire, overdue_attempts
from scheduler.explanations.queue import awaits_explanation
from scheduler.health.calibrations import drop_unanswered_onboardings
from scheduler.jobs.advance import advance
from scheduler.jobs.awaited_models import report_overdue_models
from scheduler.jobs.bases.waiting import follow_bases
from scheduler.jobs.derived.aa_checks import preempt_aa_checks, schedule_aa_checks
from scheduler.jobs.derived.bisection import advance_bisections
from scheduler.jobs.derived.nightly import schedule_nightly_runs
from scheduler.models import Attempt, Job
from scheduler.tasks.history import sweep_history
from scheduler.tasks.isolation import log_and_continue


def sweep(now: datetime) -> None:
    """Expires, advances and schedules what is due. Safe in several processes at once."""
    mark_silent_hosts_offline(now - timedelta(seconds=settings.LEASE_S))
    drop_unanswered_onboardings(now)
    for attempt in overdue_attempts(now):
        with log_and_continue(f"expire {attempt}"):
            expire(attempt, now)
    follow_bases(now)
    # These have just expired, or the server stopped between their result and its verdict.
    underway = Attempt.objects.filter(job=OuterRef("pk")).exclude(state__in=Attempt.ENDED)
    for job in Job.objects.filter(~Exists(underway), state=Job.State.RUNNING):
        # Whoever explains a job then judges it.
        if not awaits_explanation(job):
            advance(job, now)
    for step in (
        advance_bisections,
        preempt_aa_checks,
        schedule_aa_checks,
        schedule_nightly_runs,
        report_overdue_models,
        sweep_history,
    ):
        with log_and_continue(step.__name__.replace("_", " ")):
            step(now)
