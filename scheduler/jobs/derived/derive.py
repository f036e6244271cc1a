"""Makes a job from another: a rerun, a bisection's step, an A/A check or a measured pair."""

from collections.abc import Sequence
from typing import NamedTuple

from devices.protocol.messages import Allow, SideSpec, Work
from devices.suite.build_checks import SideBuilds, is_microbenchmark
from scheduler.models import Build, Job

_INHERITED = ("project", "pool", "labels", "root")
_INHERITED_BY_A_RERUN = (
    *("revision", "base", "branch", "pull_request", "commits", "kind", "priority"),
    *("before", "after", "before_tests", "after_tests", "flag", "serial"),
    *("warnings", "queue_timeout_s", "run_timeout_s", "request_fingerprint"),
    *("pool_group", "nightly"),
    *("merge_queue", "patch", "fork", "base_search_json"),
)


class StoredSide(NamedTuple):
    app: Build
    tests: Build | None


def derive(source: Job, *sides: StoredSide, work: Work | None = None, **own: object) -> Job:
    """Returns an unsaved job that compares two other sides or, given none, repeats its source."""
    inherited = _INHERITED if sides else _INHERITED + _INHERITED_BY_A_RERUN
    job = Job(**{name: getattr(source, name) for name in inherited} | own)
    work = work or source.work
    if sides:
        (job.before, job.before_tests), (job.after, job.after_tests) = sides
        before, after = (
            SideSpec(
                build=app.sha256, tests=tests.sha256 if tests else None, flags=work.after.flags
            )
            for app, tests in sides
        )
        work = work.model_copy(update={"before": before, "after": after})
    if sides and not job.serial:
        # Leave to erase an app was given for one job, and this one may land on another phone.
        policy = work.policy.model_copy(update={"disputed": ()})
        unbound = {"policy": policy, "of_base": (), "loosened": ()}
        work = work.model_copy(update={"allow": work.allow - {Allow.ERASE}, **unbound})
    job.work = work
    return job


def without_recordings(work: Work, only: Sequence[str] | None = None) -> Work:
    """Returns work that measures again what another attempt has already recorded."""
    suite = work.suite.model_copy(update={"record": "never"})
    return work.model_copy(update={"suite": suite, "only": tuple(only) if only else None})


def can_lend_tests(owner: Build, tests: Build | None, borrower: Build) -> bool:
    """Whether the tests that came with one app can measure another."""
    side = SideBuilds(app=owner.apk, tests=tests.apk if tests else None)
    return owner == borrower or not is_microbenchmark(side)
