"""Checks a spec, and stores it as a job. Nothing is stored until all of it has passed."""

import tempfile
from dataclasses import asdict, replace
from datetime import datetime
from functools import cache, partial
from operator import attrgetter
from pathlib import Path

from django.db import IntegrityError, transaction

from analysis.commits.revisions import CommitInfo, record_revision
from analysis.errors import BadInput
from analysis.fingerprints import fingerprint, sha256_of
from analysis.models import Project
from devices.protocol.messages import Work
from devices.suite.build_checks import check_side
from devices.suite.flag_checks import check_flags
from devices.suite.flows import variable_warnings
from devices.suite.schema import Occasion, Suite
from scheduler.jobs.bases.placement import as_compared, drop_needless_wait, set_base
from scheduler.jobs.builds import assign_build, read_source, store_builds, with_both_sides
from scheduler.jobs.derived.nightly import record_nightly
from scheduler.jobs.enqueue import enqueue
from scheduler.jobs.fan_out import fan_out
from scheduler.jobs.spec import JobSpec, builds_of, mocks_of, plan_work, side_of, suite_of
from scheduler.jobs.suites import SuiteUse, base_suite, record_suite
from scheduler.models import Build, Job, Priority
from scheduler.outbox.channels import unknown_channels
from scheduler.storage.files import store_file, stored_path


class KeyReused(BadInput):
    """An idempotency key came again with a different job."""


_FROM_THE_BASE = ("of_base", "loosened", "with_defaults")


def submit(project: Project, spec: JobSpec, now: datetime, key: str = "") -> tuple[Job, bool]:
    """Returns the job, and whether it is new: a repeated idempotency key gets the first job."""
    warnings: list[str] = []
    suite, change = suite_of(spec, attrgetter("name"), warnings.append), change_of(spec)
    warnings += variable_warnings(suite)
    warnings += unknown_channels(project.pk, suite.channels)
    read = cache(partial(read_source, project))
    spec, found = with_both_sides(project, spec, read)
    files, change = builds_of(spec, read), replace(change, base=spec.base or "")
    with tempfile.TemporaryDirectory() as scratch:
        mocks = mocks_of(spec, suite, Path(scratch, "mocks"), warnings.append)
        work = plan_work(spec, suite, files, mocks, warnings.append)
        # A retry is the same request, though a nearer base may have come since.
        asked = work.model_copy(update={"before": work.after}) if found else work
        request = _fingerprint(spec, change, asked)
        if earlier := earlier_job(project, key, request):
            return earlier, False
        known, allow = {file.sha256: file for file in files.values()}, frozenset(spec.allow)
        check_flags(work, lambda it: (known[it].path or stored_path(it), known[it].apk.name), allow)
        builds = store_builds(project, spec, files)
        if mocks and work.mocks:
            store_file(mocks, work.mocks)
    job = Job(
        project=project,
        kind=Job.Kind.AA if spec.aa and work.before == work.after else Job.Kind.CHANGE,
        priority=Priority[(spec.priority or ("pull_request" if spec.pr else "branch")).upper()],
        flag=spec.flag or "",
        serial=spec.serial,
        pool=spec.pool,
        labels=list(spec.labels),
        root=spec.root,
        queue_timeout_s=spec.queue_timeout_s,
        run_timeout_s=spec.run_timeout_s,
        warnings=warnings,
        idempotency_key=key,
        request_fingerprint=request,
        created_at=now,
        **builds,
    )
    use = _suite_use(spec, suite, job.after, job.after_tests)
    base = None if job.kind == Job.Kind.AA else base_suite(project, as_compared(change, found), use)
    try:
        with transaction.atomic():
            _place_in_repository(job, spec, change, use)
            if job.kind != Job.Kind.AA:
                set_base(job, spec, found, work, use)
            if job.kind == Job.Kind.CHANGE:
                record_nightly(project, job.location, spec, use, work.mocks, now)
            for each in fan_out(job, work, use, base):
                drop_needless_wait(each, found)
                enqueue(each)
    except IntegrityError:
        # The same request came twice at once, and the other one won.
        if earlier := earlier_job(project, key, request):
            return earlier, False
        raise
    return job, True


def store_for_commit(project: Project, spec: JobSpec, now: datetime) -> Build:
    """Stores after's build for later jobs and bisections, and compares nothing."""
    suite = suite_of(spec, attrgetter("name"), lambda _: None) if spec.suite else None
    change = change_of(spec)
    if not (spec.after and spec.commit):
        raise BadInput("To store a build, send it as `after`, and name its `commit`.")
    files = builds_of(spec, partial(read_source, project))
    check_side(side_of(files, "after"), frozenset(spec.allow))
    mocks = _store_nightly_mocks(spec, suite) if suite else None
    builds = store_builds(project, spec, files)
    app, tests = builds["after"], builds.get("after_tests")
    with transaction.atomic():
        place, use = (
            record_revision(project, change),
            _suite_use(spec, suite or Suite(), app, tests),
        )
        _assign_to_commit(spec, app, tests)
        if suite:
            record_suite(project, change, use)
        record_nightly(project, place, spec, use, mocks, now, stored_only=True)
    return app


def _store_nightly_mocks(spec: JobSpec, suite: Suite) -> str | None:
    """Stores the mocks of a suite that the server will run by itself, and returns their hash."""
    if not suite.scheduled_for([Occasion.NIGHTLY]):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        if packed := mocks_of(spec, suite, Path(scratch, "mocks"), lambda _: None):
            store_file(packed, sha256 := sha256_of(packed))
            return sha256
    return None


def change_of(spec: JobSpec) -> CommitInfo:
    if spec.merge_queue and not spec.pr:
        raise BadInput("`merge_queue` needs `pr`, the pull request whose entry the commit is.")
    texts = {it: getattr(spec, it) or "" for it in ("commit", "base", "branch", "author", "title")}
    return CommitInfo(**texts, pull_request=spec.pr, ancestry=tuple(spec.ancestry))


def _fingerprint(spec: JobSpec, change: CommitInfo, work: Work) -> str:
    # Keys outlive an upgrade, so a job that uses no later field keeps its fingerprint.
    place = asdict(change)
    del place["author"], place["title"]
    filters = [spec.labels, spec.root] if spec.labels or spec.root else []
    measured = work.model_dump(
        mode="json", exclude={"allow", "policy", "stored", "baselines", *_FROM_THE_BASE}
    )
    return fingerprint(
        measured, sorted(work.allow), place, spec.serial, spec.pool, spec.aa, *filters
    )


def earlier_job(project: Project, key: str, request_fingerprint: str) -> Job | None:
    earlier = project.jobs.filter(idempotency_key=key).first() if key else None
    if earlier and earlier.request_fingerprint != request_fingerprint:
        raise KeyReused(
            f"The Idempotency-Key {key!r} belongs to {earlier}, which is a different job. "
            "Use a new key for each job."
        )
    return earlier


def _suite_use(spec: JobSpec, suite: Suite, app: Build, tests: Build | None) -> SuiteUse:
    name, phones = spec.suite.name if spec.suite else "", " ".join([spec.pool, *spec.labels])
    return SuiteUse(suite, name, app.apk.package, spec.flag or "", phones.strip(), bool(tests))


def _place_in_repository(job: Job, spec: JobSpec, change: CommitInfo, use: SuiteUse) -> None:
    if job.kind == Job.Kind.AA:
        # It checks the lab, so it says nothing of where its commit is or which build that has.
        job.revision = record_revision(job.project, CommitInfo(change.commit)).revision
        return
    placed = record_revision(job.project, change)
    job.revision, job.base = placed.revision, placed.base
    job.branch, job.pull_request = placed.branch, placed.pull_request
    if change.commit:
        _assign_to_commit(spec, job.after, job.after_tests)
        record_suite(job.project, change, use)


def _assign_to_commit(spec: JobSpec, app: Build, tests: Build | None) -> None:
    # A pull request's build is often of a trial merge, so it gives way to the commit's own.
    tree = spec.git.tree if spec.git else ""
    assign_build(spec.commit or "", app, tests, tree, replace=spec.pr is None)
