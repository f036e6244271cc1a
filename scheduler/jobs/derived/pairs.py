"""Measures any two commits whose builds are stored. The job decides neither commit's verdict."""

from datetime import datetime

from django.db import transaction

from analysis.errors import CommandNeeded
from analysis.history.ingest import lock_project
from analysis.models import Project
from scheduler.jobs.builds import build_of_commit, require_files
from scheduler.jobs.derived.derive import StoredSide, can_lend_tests, derive
from scheduler.jobs.enqueue import enqueue
from scheduler.models import Job

_RECENT_JOBS = 50


def plan_pair(project: Project, before: str, after: str) -> Job:
    """Returns an unsaved job, with the suite that last measured after, or else its app."""
    new = build_of_commit(project, after, package=None)
    old = build_of_commit(project, before, new.package)
    model = _model_job(project, new.commit, new.package)
    # A commit that was stored without tests borrows them.
    after_tests = model.after_tests and (new.tests or model.after_tests)
    before_tests = after_tests and (old.tests or after_tests)
    for side in (new, old):
        if not (side.tests or can_lend_tests(model.after, after_tests, side.app)):
            raise CommandNeeded(
                f"The commit {side.commit} was stored without tests, and cannot borrow a "
                "Microbenchmark, which holds the code that it measures. Store it with its own:",
                f"pacegate submit --project {project} --store --after APK --tests APK "
                f"--commit {side.commit}",
            )
    sides = StoredSide(old.app, before_tests), StoredSide(new.app, after_tests)
    return derive(model, *sides, commits=[old.commit, new.commit])


def measure_pair(project: Project, before: str, after: str, now: datetime) -> Job:
    """Queues a job for the pair, or returns the one that is still open."""
    job = plan_pair(project, before, after)
    require_files(job)
    with transaction.atomic():
        lock_project(project.pk)
        # A bisection's step has two commits too, but measures only one scenario.
        alike = project.jobs.filter(kind=Job.Kind.CHANGE, commits=job.commits)
        if underway := alike.filter(state__in=Job.OPEN).first():
            return underway
        job.created_at = now
        enqueue(job)
    return job


def _model_job(project: Project, commit: str, package: str) -> Job:
    jobs = Job.objects.select_related("after", "after_tests").order_by("-id")
    own = jobs.filter(revision__in=project.revisions.filter(commit=commit))
    for candidates in (own, jobs.filter(project=project)):
        for job in candidates[:_RECENT_JOBS]:
            is_usual = job.kind == Job.Kind.CHANGE and job.has_scenarios and not job.flag
            if is_usual and job.after.apk.package == package:
                return job
    raise CommandNeeded(
        f"No recent job measured {package}, so there is no suite to run. Submit the pair with its "
        "suite:",
        f"pacegate submit --project {project} --base BEFORE --commit {commit}",
    )
