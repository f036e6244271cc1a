"""Cancels a pull request's jobs when a later push makes their answer useless."""

from datetime import datetime

from analysis.commits.lineage import Lineage
from analysis.commits.revisions import lineage_of
from analysis.models import Revision
from scheduler.jobs.finalize import cancel
from scheduler.models import Job


def supersede(job: Job, now: datetime) -> None:
    """For a job that has just been stored. Of two that came at once, one at least sees both."""
    if job.pull_request is None or job.revision is None or job.kind != Job.Kind.CHANGE:
        return
    siblings = Job.objects.filter(
        project=job.project_id, pull_request=job.pull_request, state__in=Job.OPEN, kind=job.kind
    )
    others = siblings.exclude(revision=job.revision).select_related("revision")
    if not (rivals := [other for other in others if other.subject == job.subject]):
        return
    lineage = lineage_of(job.project_id)
    for rival in rivals:
        first, second = (rival, job) if rival.pk < job.pk else (job, rival)
        old, new = first.revision, second.revision
        if old and new and _is_later(new, old, lineage):
            why = f"A later push, {new.commit[:12]}, took its place. See {second}."
            cancel(first, now, why, superseded_by=second)


def _is_later(commit: Revision, other: Revision, lineage: Lineage) -> bool:
    """By ancestry or, where that is unknown as after a force-push, by which was first seen."""
    if lineage.between(commit.commit, other.commit):
        return False
    return bool(lineage.between(other.commit, commit.commit)) or commit.pk > other.pk
