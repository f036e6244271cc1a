"""Adapts one job's work for the attempts and jobs that the server derives from it."""

from collections.abc import Sequence

from devices.protocol.messages import Allow, SideSpec, Work
from devices.suite.build_checks import SideBuilds, is_microbenchmark
from scheduler.models import Build


def without_recordings(work: Work, only: Sequence[str] | None = None) -> Work:
    """For work that measures again what another attempt has already recorded."""
    suite = work.suite.model_copy(update={"record": "never"})
    return work.model_copy(update={"suite": suite, "only": tuple(only) if only else None})


def for_any_phone(work: Work) -> Work:
    """Leave to erase an app was given for one job, and another may land on another phone."""
    policy = work.policy.model_copy(update={"disputed": ()})
    unbound = {"policy": policy, "of_base": (), "loosened": ()}
    return work.model_copy(update={"allow": work.allow - {Allow.ERASE}, **unbound})


def can_lend_tests(owner: Build, tests: Build | None, borrower: Build) -> bool:
    """Whether the tests that came with one app can measure another."""
    side = SideBuilds(app=owner.apk, tests=tests.apk if tests else None)
    return owner == borrower or not is_microbenchmark(side)


def side_of(app: Build, tests: Build | None) -> SideSpec:
    return SideSpec(build=app.sha256, tests=tests.sha256 if tests else None)
