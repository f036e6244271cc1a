"""Where an open job stands: its place in the queue and why it waits, or how far it has come."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from analysis.models import Project, Revision
from devices.messages import Progress
from scheduler.models import Attempt, Job
from scheduler.queue import queue_position, waiting_reason


@dataclass(frozen=True)
class Status:
    queue_position: int | None = None
    waiting_reason: str | None = None
    progress: Progress | None = None


def job_status(job: Job) -> Status:
    attempt = job.attempts.filter(state__in=Attempt.OPEN).first() if job.is_open else None
    if attempt is None:
        return Status()
    step = attempt.step or "Starting"
    if attempt.confirms_id:
        step = f"Confirming on a second phone. {step}"
    elif attempt.state == Attempt.State.WAITING:
        return Status(queue_position(attempt), waiting_reason(attempt, timezone.now()))
    return Status(progress=Progress(step=step, done_pct=attempt.done_pct))


def revisions_of(project: Project) -> QuerySet[Revision]:
    """Newest first. Each says whether it is `pending`: whether an open job will judge it."""
    open_jobs = Job.objects.filter(revision=OuterRef("pk"), state__in=Job.OPEN)
    open_jobs = open_jobs.filter(kind=Job.Kind.CHANGE)
    revisions = project.revisions.select_related("deciding__acceptance")
    revisions = revisions.defer("deciding__comparison_json")
    return revisions.annotate(pending=Exists(open_jobs)).order_by("-id")
