"""Checks a submission, and queues it as a job. Nothing is stored until all of it has passed."""

import tempfile
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from django.db import IntegrityError, transaction

from analysis.errors import BadInput
from analysis.fingerprints import fingerprint
from analysis.models import Project
from analysis.revisions import Change, record_revision
from devices.builds import SideBuilds, check_builds
from devices.messages import Allow, SideSpec, Work
from devices.mock.bundle import pack_mocks
from devices.suite import Suite, check_flag_name
from scheduler.attempts import queue_attempt
from scheduler.builds import BuildSource, OfferedBuild, read_offer, store_build
from scheduler.files import sha256_of, store_file
from scheduler.models import Job


class KeyReused(BadInput):
    """An idempotency key came again with a different job."""


@dataclass(frozen=True)
class Submission:
    before: BuildSource | None = None
    after: BuildSource | None = None
    before_tests: BuildSource | None = None
    after_tests: BuildSource | None = None
    suite: Suite = field(default_factory=Suite)
    mocks: tuple[Path, ...] = ()
    flag: str = ""
    allow: frozenset[Allow] = frozenset()
    change: Change = field(default_factory=Change)
    serial: str = ""
    pool: str = ""
    idempotency_key: str = ""


Offers = dict[str, OfferedBuild]
"""By the name of the job's field."""


def submit(project: Project, submission: Submission, now: datetime) -> tuple[Job, bool]:
    """Returns the job, and whether it is new: a repeated idempotency key gets the first job."""
    offers = _read_offers(project, submission)
    sides = _side_builds(offers, "before"), _side_builds(offers, "after")
    warnings = check_builds(*sides, submission.suite, submission.allow)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = _pack_mocks(submission, Path(scratch, "mocks"))
        work = _plan_work(submission, offers, sha256_of(bundle) if bundle else None)
        request = _fingerprint(submission, work)
        if earlier := _earlier_job(project, submission.idempotency_key, request):
            return earlier, False
        if bundle and work.mocks:
            store_file(bundle, work.mocks)
    job = Job(
        project=project,
        flag=submission.flag,
        serial=submission.serial,
        pool=submission.pool,
        work_json=work.model_dump(mode="json"),
        warnings=warnings,
        idempotency_key=submission.idempotency_key,
        request_fingerprint=request,
        created_at=now,
        **{role: store_build(project, offer) for role, offer in offers.items()},
    )
    return _queue_once(job, submission.change)


def _queue_once(job: Job, change: Change) -> tuple[Job, bool]:
    try:
        with transaction.atomic():
            job.revision = record_revision(job.project, change)
            job.save()
            queue_attempt(job, job.created_at)
    except IntegrityError:
        # The same request came twice at once, and the other one won.
        if earlier := _earlier_job(job.project, job.idempotency_key, job.request_fingerprint):
            return earlier, False
        raise
    return job, True


def _read_offers(project: Project, submission: Submission) -> Offers:
    before, after = submission.before, submission.after
    if submission.flag:
        check_flag_name(submission.flag)
        before, after = before or after, after or before
    if before is None or after is None:
        raise BadInput("A job needs two builds, `before` and `after`, or one build and a `flag`.")
    sources = {
        "before": before,
        "after": after,
        "before_tests": submission.before_tests,
        "after_tests": submission.after_tests,
    }
    read = {source: read_offer(project, source) for source in set(sources.values()) if source}
    if submission.flag and read[before].sha256 != read[after].sha256:
        raise BadInput(
            "A flag is compared off and on in one build, but `before` and `after` differ. "
            "Send `after` alone, or leave out `flag`."
        )
    return {role: read[source] for role, source in sources.items() if source}


def _side_builds(offers: Offers, side: str) -> SideBuilds:
    tests = offers.get(f"{side}_tests")
    return SideBuilds(app=offers[side].apk, tests=tests.apk if tests else None)


def _pack_mocks(submission: Submission, bundle: Path) -> Path | None:
    if submission.mocks:
        bundle.write_bytes(pack_mocks(submission.mocks))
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
    return fingerprint(
        work.model_dump(mode="json", exclude={"allow", "policy", "stored"}),
        sorted(work.allow),
        asdict(submission.change),
        submission.serial,
        submission.pool,
    )


def _earlier_job(project: Project, key: str, request_fingerprint: str) -> Job | None:
    earlier = project.jobs.filter(idempotency_key=key).first() if key else None
    if earlier and earlier.request_fingerprint != request_fingerprint:
        raise KeyReused(
            f"The Idempotency-Key {key!r} belongs to {earlier}, which is a different job. "
            "Use a new key for each job."
        )
    return earlier
