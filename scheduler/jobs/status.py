"""Where an open job stands: its place in the queue and why it waits, or how far it has come."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from analysis.commits.answers import current_results
from analysis.models import Revision, StoredComparison
from analysis.reports.wording import short_commit
from analysis.stats.comparison import PASSES
from devices.protocol.messages import Progress
from scheduler.dispatch.queue import queue_position, waiting_reason
from scheduler.models import Attempt, Job


@dataclass(frozen=True)
class QueueStatus:
    queue_position: int | None = None
    waiting_reason: str | None = None
    progress: Progress | None = None


def job_status(job: Job) -> QueueStatus:
    if job.base_due_at:
        return QueueStatus(progress=Progress(step=why_it_waits(job)))
    # Not filtered in the query, so that attempts which the caller has prefetched will do.
    attempts = [it for it in job.attempts.all() if not it.retried] if job.is_open else []
    underway = [attempt for attempt in attempts if attempt.state in Attempt.OPEN]
    if not underway:
        return QueueStatus(progress=Progress(step="Judging", done_pct=99) if attempts else None)
    now, slowest = timezone.now(), min(underway, key=lambda attempt: attempt.done_pct)
    if job.state == Job.State.QUEUED:
        return QueueStatus(queue_position(slowest, now), waiting_reason(slowest, now))
    step = slowest.step or "Starting"
    if slowest.confirms_id:
        step = f"Confirming on a second phone. {step}"
        return QueueStatus(progress=Progress(step=step, done_pct=slowest.done_pct))
    done = len(attempts) - len(underway)
    done_pct = (100 * done + sum(attempt.done_pct for attempt in underway)) // len(attempts)
    is_waiting = slowest.state == Attempt.State.WAITING
    reason = waiting_reason(slowest, now) if is_waiting else None
    if len(attempts) > 1:
        step = f"{done} of {len(attempts)} shards done. {reason or step}"
    return QueueStatus(waiting_reason=reason, progress=Progress(step=step, done_pct=done_pct))


def why_it_waits(job: Job) -> str:
    base = short_commit(job.base)
    if job.base_due_at and job.base_due_at > timezone.now():
        return f"Waiting for the build of its base {base}, until {job.base_due_at:%H:%M} UTC"
    return f"Waiting for the results of what its base {base} holds"


def uncleared_runs(job: Job) -> list[StoredComparison]:
    """Returns the other results of the same request that have not passed and still stand."""
    if job.revision is None or job.kind != Job.Kind.CHANGE:
        return []
    asked = job.subject, job.base, job.pull_request
    return [
        it
        for it in current_results(job.revision)
        if ((it.subject, it.base, it.pull_request) == asked or job.skip)
        and it.pk != job.comparison_id
        and not (it.acceptance_id or it.verdict in PASSES)
    ]


def overruling_result(job: Job) -> StoredComparison | None:
    """Returns what still blocks the commit, where a job that is no answer to it would not."""
    if job.comparison is None or job.comparison.blocks or job.superseded_by_id:
        return None
    return next((it for it in uncleared_runs(job) if it.blocks), None)


def latest_run_of(job: Job) -> int | None:
    """Returns the id of the newest job that asks the same again, unless that was cancelled."""
    later = Job.objects.filter(rerun_of=job)
    if job.revision_id:
        same = {it: getattr(job, it) for it in ("kind", "base", "pull_request")}
        later = Job.objects.filter(revision=job.revision_id, pk__gt=job.pk, **same)
    later = later.exclude(state=Job.State.CANCELLED).order_by("-id")
    alike = (it for it in later if it.rerun_of_id == job.pk or it.subject == job.subject)
    return next((it.pk for it in alike), None)


def with_verdicts(revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """Adds to each its verdict, and `pending`: whether an open job will judge it."""
    open_jobs = Job.objects.filter(revision=OuterRef("pk"), state__in=Job.OPEN)
    open_jobs = open_jobs.filter(kind=Job.Kind.CHANGE)
    revisions = revisions.select_related("deciding__acceptance", "deciding__project")
    revisions = revisions.defer("deciding__comparison_json", "deciding__policy_json")
    return revisions.annotate(pending=Exists(open_jobs))
