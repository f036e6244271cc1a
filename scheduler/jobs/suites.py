"""Keeps the suites that each commit came with, and finds that of a pull request's base."""

from analysis.commits.revisions import Change, find_revision
from analysis.fingerprints import fingerprint
from analysis.models import Project
from devices.suite.schema import Suite
from scheduler.models import CommitSuite


def record_suite(
    project: Project, change: Change, suite: Suite, app: str = "", flag: str = "", *, tests: bool
) -> None:
    """`app` is its package, and is empty for an import."""
    if not change.commit:
        return
    suite_json = suite.model_dump(mode="json", exclude_defaults=True, exclude={"mocks"})
    row = CommitSuite(
        project=project,
        commit=change.commit,
        app=app,
        flag=flag,
        tests=tests,
        of_pull_request=change.pull_request is not None,
        suite_json=suite_json,
        fingerprint=fingerprint(app, flag, tests, change.pull_request is None, suite_json),
    )
    CommitSuite.objects.bulk_create([row], ignore_conflicts=True)


def base_suite(
    project: Project, change: Change, own: Suite, app: str = "", flag: str = "", *, tests: bool
) -> CommitSuite | None:
    """Returns the suite of a pull request's base that is most like its own.

    A base that came with none is taken to have those of the newest commit outside a pull request.
    """
    revision = find_revision(project.revisions.all(), change.commit) if change.commit else None
    inherited = revision.pull_request if revision and not change.branch else None
    if not (change.pull_request or inherited):
        return None
    known = project.commit_suites.filter(app=app, flag=flag).order_by("-id")
    name = change.base or (revision.base if revision else "")
    base = find_revision(project.revisions.all(), name) if name else None
    suites = list(known.filter(commit=base.commit if base else name))
    if not suites:
        merged = known.filter(of_pull_request=False)
        suites = list(merged.filter(commit=merged.values("commit")[:1]))
    if not suites:
        # A team that only stores its main branch shows by its other requests that it has no suite.
        last = known.exclude(commit=change.commit).first()
        suites = [last] if last and not last.suite_json else []

    def likeness(base: CommitSuite) -> tuple[bool, bool, int, bool]:
        theirs = base.suite
        is_same = theirs == own.model_copy(update={"mocks": None}) and base.tests == tests
        shared = len(theirs.scenarios.keys() & own.scenarios.keys())
        return not base.of_pull_request, is_same, shared, base.tests == tests

    return max(suites, key=likeness, default=None)
