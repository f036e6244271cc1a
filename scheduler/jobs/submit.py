"""Checks a submission, and queues it as a job. Nothing is stored until all of it has passed."""

import tempfile
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from django.db import IntegrityError, transaction

from analysis.commits.revisions import Change, commits_between, record_revision
from analysis.errors import BadInput
from analysis.fingerprints import fingerprint, sha256_of
from analysis.models import Project
from devices.mock.bundle import pack_mocks
from devices.protocol.messages import SideSpec, Work
from devices.suite.build_checks import SideBuilds, check_builds, check_side
from devices.suite.flag_checks import check_flags
from devices.suite.pull_requests import against_base
from devices.suite.schema import check_flag_name
from devices.suite.start_metrics import check_start_metrics
from scheduler.jobs.builds import (
    OfferedBuild,
    ReadOffer,
    assign_build,
    offer_reader,
    store_build,
    with_mapping,
)
from scheduler.jobs.enqueue import enqueue
from scheduler.jobs.spec import Submission, with_both_sides
from scheduler.jobs.suites import SuiteUse, base_suite, record_suite
from scheduler.models import Build, Job, Priority
from scheduler.storage.files import store_file


class KeyReused(BadInput):
    """An idempotency key came again with a different job."""


_FROM_THE_BASE = ("of_base", "loosened", "with_defaults")

Offers = dict[str, OfferedBuild]
"""By the name of the job's field."""


def submit(project: Project, submission: Submission, now: datetime) -> tuple[Job, bool]:
    """Returns the job, and whether it is new: a repeated idempotency key gets the first job."""
    check_start_metrics(submission.suite)
    read = offer_reader(project)
    submission = with_both_sides(project, submission, read)
    offers = _read_offers(submission, read)
    sides = _side_builds(offers, "before"), _side_builds(offers, "after")
    warnings = [*submission.warnings, *check_builds(*sides, submission.suite, submission.allow)]
    with tempfile.TemporaryDirectory() as scratch:
        bundle = _pack_mocks(submission, Path(scratch, "mocks"), warnings)
        work = _plan_work(submission, offers, sha256_of(bundle) if bundle else None)
        request = _fingerprint(submission, work)
        if earlier := _earlier_job(project, submission.idempotency_key, request):
            return earlier, False
        by_hash = {offer.sha256: offer for offer in offers.values()}
        check_flags(work, lambda it: (by_hash[it].path, by_hash[it].apk.name), submission.allow)
        if bundle and work.mocks:
            store_file(bundle, work.mocks)
    usual = Priority.PULL_REQUEST if submission.change.pull_request else Priority.BRANCH
    job = Job(
        project=project,
        kind=Job.Kind.AA if submission.aa and work.before == work.after else Job.Kind.CHANGE,
        priority=submission.priority or usual,
        flag=submission.flag,
        serial=submission.serial,
        pool=submission.pool,
        labels=list(submission.labels),
        root=submission.root,
        queue_timeout_s=submission.queue_timeout_s,
        run_timeout_s=submission.run_timeout_s,
        warnings=warnings,
        idempotency_key=submission.idempotency_key,
        request_fingerprint=request,
        created_at=now,
        **_store_builds(project, offers),
    )
    job.work = work if job.kind == Job.Kind.AA else _held_to_base(job, work, submission)
    return _queue_once(job, submission)


def store_for_commit(project: Project, submission: Submission) -> Build:
    """Compares nothing: after's build is there for later jobs and bisections."""
    if not (submission.after and submission.change.commit):
        raise BadInput("To store a build, send it as `after`, and name its `commit`.")
    offers = _read_offers(submission, offer_reader(project))
    check_side(_side_builds(offers, "after"), submission.allow)
    builds = _store_builds(project, offers)
    with transaction.atomic():
        record_revision(project, submission.change)
        _assign_to_commit(submission.change, builds["after"], builds.get("after_tests"))
        if submission.suite_name:
            use = _suite_use(submission, builds["after"], builds.get("after_tests"))
            record_suite(project, submission.change, use)
    return builds["after"]


def _suite_use(submission: Submission, app: Build, tests: Build | None) -> SuiteUse:
    phones = " ".join([submission.pool, *submission.labels]).strip()
    names = submission.suite_name, app.apk.package, submission.flag, phones
    return SuiteUse(submission.suite, *names, tests=tests is not None)


def _held_to_base(job: Job, work: Work, submission: Submission) -> Work:
    """Returns a pull request's work under the stricter of its suite and its base's."""
    own = _suite_use(submission, job.after, job.after_tests)
    if not (base := base_suite(job.project, submission.change, own)):
        return work
    joined = against_base(own.suite, base.suite, has_tests=own.tests, base_has_tests=base.tests)
    return work.model_copy(update=vars(joined))


def _store_builds(project: Project, offers: Offers) -> dict[str, Build]:
    """Both sides usually have the same tests."""
    stored = {offer: store_build(project, offer) for offer in dict.fromkeys(offers.values())}
    return {role: stored[offer] for role, offer in offers.items()}


def _queue_once(job: Job, submission: Submission) -> tuple[Job, bool]:
    try:
        with transaction.atomic():
            _place_in_repository(job, submission)
            enqueue(job)
    except IntegrityError:
        # The same request came twice at once, and the other one won.
        if earlier := _earlier_job(job.project, job.idempotency_key, job.request_fingerprint):
            return earlier, False
        raise
    return job, True


def _place_in_repository(job: Job, submission: Submission) -> None:
    change = submission.change
    if job.kind == Job.Kind.AA:
        # It checks the lab, so it says nothing of where its commit is or which build that has.
        job.revision = record_revision(job.project, Change(change.commit)).revision
        return
    placed = record_revision(job.project, change)
    job.revision, job.base = placed.revision, placed.base
    job.branch, job.pull_request = placed.branch, placed.pull_request
    if change.commit:
        _assign_to_commit(change, job.after, job.after_tests)
        record_suite(job.project, change, _suite_use(submission, job.after, job.after_tests))
    if change.base and not job.flag:
        assign_build(change.base, job.before, job.before_tests, replace=False)
        between = commits_between(job.project, change.base, change.commit)
        job.commits = [change.base, *between] if between else []


def _assign_to_commit(change: Change, app: Build, tests: Build | None) -> None:
    # A pull request's build is often of a trial merge, so it gives way to the commit's own.
    assign_build(change.commit, app, tests, replace=change.pull_request is None)


def _read_offers(submission: Submission, read: ReadOffer) -> Offers:
    sources = {
        "before": submission.before,
        "after": submission.after,
        "before_tests": submission.before_tests,
        "after_tests": submission.after_tests,
    }
    offers = {role: read(source) for role, source in sources.items() if source}
    mappings = {"before": submission.before_mapping, "after": submission.after_mapping}
    offers = {role: with_mapping(offer, mappings.get(role)) for role, offer in offers.items()}
    if submission.flag:
        check_flag_name(submission.flag)
        if offers["before"].sha256 != offers["after"].sha256:
            raise BadInput(
                "A flag is compared off and on in one build, but `before` and `after` differ. "
                "Send `after` alone, or leave out `flag`."
            )
    return offers


def _side_builds(offers: Offers, side: str) -> SideBuilds:
    tests = offers.get(f"{side}_tests")
    return SideBuilds(app=offers[side].apk, tests=tests.apk if tests else None)


def _pack_mocks(submission: Submission, bundle: Path, warnings: list[str]) -> Path | None:
    if submission.mocks:
        bundle.write_bytes(pack_mocks(submission.mocks, warnings.append))
        return bundle
    if submission.suite.mocks and submission.suite.mocks.files:
        raise BadInput(
            f"The suite names the mocks {', '.join(submission.suite.mocks.files)}, but none came "
            "with the job. Send each file, or a zip of each folder, as `mocks`."
        )
    return None


def _plan_work(submission: Submission, offers: Offers, mocks: str | None) -> Work:
    def side_spec(side: str, flag_is_on: bool) -> SideSpec:
        tests = offers.get(f"{side}_tests")
        return SideSpec(
            build=offers[side].sha256,
            tests=tests.sha256 if tests else None,
            flags={submission.flag: flag_is_on} if submission.flag else {},
        )

    return Work(
        before=side_spec("before", flag_is_on=False),
        after=side_spec("after", flag_is_on=True),
        suite=submission.suite,
        policy=submission.suite.policy(),
        mocks=mocks,
        allow=submission.allow,
    )


def _fingerprint(submission: Submission, work: Work) -> str:
    # Keys outlive an upgrade, so a job that uses no later field keeps its fingerprint.
    change = asdict(submission.change)
    del change["author"], change["title"]
    wishes = [submission.labels, submission.root] if submission.labels or submission.root else []
    return fingerprint(
        work.model_dump(mode="json", exclude={"allow", "policy", "stored", *_FROM_THE_BASE}),
        sorted(work.allow),
        change,
        submission.serial,
        submission.pool,
        submission.aa,
        *wishes,
    )


def _earlier_job(project: Project, key: str, request_fingerprint: str) -> Job | None:
    earlier = project.jobs.filter(idempotency_key=key).first() if key else None
    if earlier and earlier.request_fingerprint != request_fingerprint:
        raise KeyReused(
            f"The Idempotency-Key {key!r} belongs to {earlier}, which is a different job. "
            "Use a new key for each job."
        )
    return earlier
