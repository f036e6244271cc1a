"""What a pipeline asks for, and the stored builds that stand in for a side it leaves out."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from analysis.commits.revisions import SHORTEST_PREFIX, Change
from analysis.errors import BadInput
from analysis.models import Project
from devices.protocol.messages import Allow
from devices.suite.build_checks import SideBuilds, check_shared_tests
from devices.suite.schema import Suite
from scheduler.jobs.builds import BuildSource, OfferedBuild, ReadOffer, build_of_commit
from scheduler.models import CommitBuild, Priority


@dataclass(frozen=True)
class Submission:
    before: BuildSource | None = None
    after: BuildSource | None = None
    tests: BuildSource | None = None
    """For each side that has none of its own."""
    before_tests: BuildSource | None = None
    after_tests: BuildSource | None = None
    before_mapping: Path | None = None
    after_mapping: Path | None = None
    suite: Suite = field(default_factory=Suite)
    suite_name: str = ""
    """Of its file. A build that is stored without one says nothing of its commit's suite."""
    warnings: tuple[str, ...] = ()
    """From reading its files."""
    mocks: tuple[Path, ...] = ()
    flag: str = ""
    aa: bool = False
    allow: frozenset[Allow] = frozenset()
    change: Change = field(default_factory=Change)
    serial: str = ""
    pool: str = ""
    labels: tuple[str, ...] = ()
    root: bool = False
    priority: Priority | None = None
    """By default, it follows from whether there is a pull request."""
    queue_timeout_s: int | None = None
    run_timeout_s: int | None = None
    idempotency_key: str = ""


def with_both_sides(project: Project, asked: Submission, read: ReadOffer) -> Submission:
    """The same submission, with each side's build and tests spelled out."""
    change, before, after = asked.change, asked.before, asked.after
    before_tests, after_tests = asked.before_tests, asked.after_tests or asked.tests
    shared_tests = asked.tests
    has_one_build = bool(asked.flag) or asked.aa
    if has_one_build:
        after = after or before
    if after is None and before is None and change.commit:
        stored = build_of_commit(project, change.commit, package=None)
        after, after_tests = stored.app.sha256, after_tests or _tests_of(stored)
    if before is None and has_one_build:
        before, before_tests = after, before_tests or after_tests
    if before is None and after and change.base:
        stored = build_of_commit(project, change.base, read(after).apk.package)
        before, change = stored.app.sha256, replace(change, base=stored.commit)
        _check_base_is_another(asked.change, stored.commit)
        # Tests are compiled against their own commit's app, and may not run on another.
        before_tests = before_tests or (after_tests and _tests_of(stored))
        shared_tests = after_tests
    if before is None or after is None:
        raise BadInput(
            "A job needs two builds, `before` and `after`; or `after` and the `base` commit of a "
            "stored build; or one build and a `flag`."
        )
    if not before_tests and shared_tests and shared_tests == after_tests:
        _check_sharing(read(before), read(after), read(shared_tests))
    return replace(
        asked,
        before=before,
        after=after,
        before_tests=before_tests or shared_tests,
        after_tests=after_tests,
        change=change,
    )


def _check_base_is_another(change: Change, stored_base: str) -> None:
    shorter, longer = sorted((change.commit, stored_base), key=len)
    if shorter == longer or (len(shorter) >= SHORTEST_PREFIX and longer.startswith(shorter)):
        raise BadInput(
            f"The base is the commit itself, {change.commit}, so nothing could get slower. "
            "Give the commit that it is built on as the base, or ask for an A/A check with --aa."
        )


def _check_sharing(before: OfferedBuild, after: OfferedBuild, tests: OfferedBuild) -> None:
    if before.sha256 != after.sha256:
        check_shared_tests(
            SideBuilds(app=after.apk, tests=tests.apk),
            "Send before's own as `before_tests` (--before-tests), or store the base with its own.",
        )


def _tests_of(stored: CommitBuild) -> str | None:
    return stored.tests.sha256 if stored.tests else None
