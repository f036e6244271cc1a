"""Passes a commit that its pipeline chose not to measure, as a job that uses no phone."""

from datetime import datetime

from django.db import IntegrityError, transaction

from analysis.commits.revisions import record_revision
from analysis.errors import BadInput
from analysis.fingerprints import fingerprint
from analysis.models import Project
from analysis.reports.wording import one_line
from devices.protocol.messages import SideSpec, Work
from devices.suite.schema import Suite
from scheduler.jobs.enqueue import enqueue
from scheduler.jobs.spec import JobSpec, check_skip
from scheduler.jobs.submit import change_of, earlier_job, store_for_commit
from scheduler.models import Build, Job


def skip(project: Project, spec: JobSpec, now: datetime, key: str = "") -> tuple[Job, bool]:
    """Returns the job, and whether it is new. It clears no other result of the commit."""
    check_skip(spec.skip or "", has_comparison=bool(spec.before or spec.flag or spec.aa))
    if not project.allows_skips:
        raise BadInput(
            f"{project} does not allow --skip. Submit the build, or have an admin allow skips "
            "under Settings → General."
        )
    if not spec.commit:
        raise BadInput("`skip` passes a commit. Name it as `commit`.")
    change = change_of(spec)
    request = fingerprint("skip", spec.skip, change.commit, change.base, change.pull_request)
    if earlier := earlier_job(project, key, request):
        return earlier, False
    build = store_for_commit(project, spec, now) if spec.after else _last_build(project, spec)
    side = SideSpec(build=build.sha256)
    job = Job(
        project=project,
        skip=one_line(spec.skip or ""),
        merge_queue=spec.merge_queue,
        before=build,
        after=build,
        idempotency_key=key,
        request_fingerprint=request,
        created_at=now,
    )
    job.work = Work(before=side, after=side, suite=Suite(), policy=Suite().policy())
    try:
        with transaction.atomic():
            placed = record_revision(project, change)
            job.revision, job.base = placed.revision, placed.base
            job.branch, job.pull_request = placed.branch, placed.pull_request
            enqueue(job)
    except IntegrityError:
        if earlier := earlier_job(project, key, request):
            return earlier, False
        raise
    return job, True


def _last_build(project: Project, spec: JobSpec) -> Build:
    """Returns a build that says which app this is. It is not stored as the commit's."""
    known = project.commit_builds.select_related("app").order_by("id")
    if (found := known.filter(commit=spec.base).last() or known.last()) is None:
        raise BadInput(f"{project} has no build yet. Give its first one with --after APK.")
    return found.app
