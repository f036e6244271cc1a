"""Keeps the suites that each commit came with, and finds that of a pull request's base."""

from dataclasses import dataclass

from django.db.models import QuerySet

from analysis.commits.revisions import CommitInfo, find_revision
from analysis.fingerprints import fingerprint
from analysis.models import Project, Revision
from analysis.stats.gate.strictness import loosenings
from devices.suite.schema import Suite
from scheduler.models import CommitSuite


@dataclass(frozen=True)
class SuiteUse:
    """A suite, and what tells it from the others that a commit may come with."""

    suite: Suite
    name: str
    """Of its file."""
    app: str = ""
    flag: str = ""
    phones: str = ""
    """The pool and labels that were asked for."""
    tests: bool = False


def record_suite(project: Project, change: CommitInfo, use: SuiteUse) -> None:
    if not change.commit:
        return
    suite_json = use.suite.model_dump(mode="json", exclude_defaults=True, exclude={"mocks"})
    facts = {name: value for name, value in vars(use).items() if name != "suite"}
    facts |= {"suite_json": suite_json, "of_pull_request": change.pull_request is not None}
    row = CommitSuite(
        project=project, commit=change.commit, fingerprint=fingerprint(facts), **facts
    )
    CommitSuite.objects.bulk_create([row], ignore_conflicts=True)


def base_suite(project: Project, change: CommitInfo, use: SuiteUse) -> SuiteUse | None:
    """Returns the suite of a pull request's base that stands for its own. None outside one."""
    revision = find_revision(project.revisions.all(), change.commit) if change.commit else None
    inherited = revision.pull_request if revision and not change.branch else None
    if not (change.pull_request or inherited):
        return None
    name = change.base or (revision.base if revision else "")
    base = find_revision(project.revisions.all(), name) if name else None
    known = project.commit_suites.filter(app=use.app).exclude(commit=change.commit).order_by("-id")
    for flag in dict.fromkeys((use.flag, "")):
        alike = known.filter(flag=flag)
        rows = list(alike.filter(commit=base.commit if base else name))
        if rows := rows or _stand_ins(project, alike, base, change.branch):
            found = max(rows, key=lambda row: _likeness(row, use))
            if flag == use.flag:
                return SuiteUse(found.suite, found.name, tests=found.tests)
            # A flag's job may measure fewer scenarios and pools, but by the usual limits.
            shared = {
                it: found.suite.scenarios.get(it, own) for it, own in use.suite.scenarios.items()
            }
            pools = {it: found.suite.pools.get(it, own) for it, own in use.suite.pools.items()}
            suite = found.suite.model_copy(update={"scenarios": shared, "pools": pools})
            return SuiteUse(suite, found.name, tests=use.tests)
    return None


def _stand_ins(
    project: Project, known: QuerySet[CommitSuite], base: Revision | None, branch: str
) -> list[CommitSuite]:
    """Returns, for a base that came with no suite, those of the newest commit that was merged."""
    commits = project.revisions.filter(pull_request=None)
    if base and base.branch:
        commits = commits.filter(branch=base.branch)
    else:
        proposed = project.revisions.exclude(pull_request=None).exclude(branch="")
        commits = commits.exclude(branch__in=proposed.values("branch"))
        commits = commits.exclude(branch=branch) if branch else commits
    merged = known.filter(of_pull_request=False, commit__in=commits.values("commit"))
    if rows := list(merged.filter(commit=merged.values("commit")[:1])):
        return rows
    # A team that only stores its main branch shows by its other requests that it has no suite.
    last = known.first()
    return [last] if last and not last.suite_json else []


def _likeness(row: CommitSuite, use: SuiteUse) -> tuple[int, ...]:
    """Ranks by what a change to the file cannot alter, and then puts the most demanding first."""
    theirs, own = row.suite, use.suite
    return (
        not row.of_pull_request,
        row.name == use.name,
        row.phones == use.phones,
        len(theirs.scenarios.keys() & own.scenarios.keys()),
        row.tests == use.tests,
        len(theirs.scenarios),
        len(list(loosenings(own.policy(), theirs.policy()))),
    )
