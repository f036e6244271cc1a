"""Which stored files work still needs, however old they are."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from django.db.models import Max, Q, QuerySet
from django.db.models.fields.json import KT

from analysis.commits.branches import TRUNKS
from analysis.commits.revisions import lineage_of
from analysis.models import Project, StoredExplanation
from scheduler.models import Attempt, Bisection, CommitBuild, Job

PULL_REQUEST_MAY_RESUME = timedelta(days=180)
"""The server is not told when one closes, and its next push names the same base."""

_BUILD_FIELDS = ("before", "after", "before_tests", "after_tests")


def builds_of(jobs: QuerySet[Job]) -> set[str]:
    rows = jobs.values_list(*(f"{field}__sha256" for field in _BUILD_FIELDS))
    return _flattened(rows.iterator())


def artefacts_of(jobs: QuerySet[Job]) -> set[str]:
    """Returns their evidence, mocks and backend traces. A mapping belongs to a build."""
    evidence = Attempt.objects.filter(job__in=jobs).order_by().values_list("evidence")
    mocks = jobs.filter(work_json__mocks__regex="^.{64}$").values_list(KT("work_json__mocks"))
    traces = jobs.values_list("backend_traces", flat=True)
    return {it for rows in (evidence, mocks, traces) for it in _flattened(rows.iterator())}


def unfinished_jobs() -> QuerySet[Job]:
    """Returns the jobs that are open, being bisected, or due to be explained again."""
    bisected = Bisection.objects.filter(state=Bisection.State.RUNNING).values("job")
    due = StoredExplanation.objects.exclude(due_at=None).values("sample_set")
    unexplained = Attempt.objects.filter(sample_set__in=due).values("job")
    return Job.objects.filter(Q(state__in=Job.OPEN) | Q(pk__in=bisected) | Q(pk__in=unexplained))


def needed_builds(now: datetime) -> set[str]:
    needed = builds_of(unfinished_jobs())
    for project in Project.objects.all():
        commits = _commits_to_come_back_to(project, now)
        known = project.commit_builds.values_list("commit", "app__sha256", "tests__sha256")
        needed |= _flattened(builds for commit, *builds in known.iterator() if commit in commits)
    return needed


def _commits_to_come_back_to(project: Project, now: datetime) -> set[str]:
    to_bisect = unfinished_jobs().filter(project=project).values_list("commits", flat=True)
    recent = project.jobs.filter(created_at__gt=now - PULL_REQUEST_MAY_RESUME)
    pushes = recent.exclude(pull_request=None).values("pull_request").annotate(last=Max("id"))
    bases = project.jobs.filter(pk__in=pushes.values("last")).values_list("base", flat=True)
    # Stored for no branch and never measured: a release, which is there to be compared with.
    releases = project.revisions.filter(branch="", pull_request=None, jobs=None)
    return {
        *_flattened(to_bisect.iterator()),
        *bases,
        *releases.values_list("commit", flat=True),
        *_branch_heads(project),
        *_nightly_commits(project),
    }


def _nightly_commits(project: Project) -> Iterator[str]:
    """Yields what the next night measures, and what each pool may compare it with."""
    for nightly in project.nightly_suites.all():
        last = nightly.jobs.values("pool").annotate(last=Max("id")).values("last")
        sides = list(project.jobs.filter(pk__in=last).values_list("base", "revision__commit"))
        yield from (nightly.commit, *(_flattened(sides) or [nightly.first_commit]))


def _branch_heads(project: Project) -> Iterator[str]:
    """Yields each app's last commit on each branch, by arrival and by ancestry, with bases."""
    on_branches = project.revisions.filter(pull_request=None).exclude(branch="")
    moved = project.former_branches.filter(branch__in=TRUNKS, pull_request=None)
    rows_by_id = sorted(
        [
            *on_branches.values_list("id", "branch", "commit", "base"),
            *moved.values_list("revision", "branch", "revision__commit", "revision__base"),
        ]
    )
    revisions = [row[1:] for row in rows_by_id]
    built = CommitBuild.objects.filter(project=project)
    lineage = lineage_of(project.pk)
    for package in built.values_list("package", flat=True).distinct():
        has_build = set(built.filter(package=package).values_list("commit", flat=True))
        rows = sorted((row for row in revisions if row[1] in has_build), key=itemgetter(0))
        for _, branch in groupby(rows, key=itemgetter(0)):
            bases = {commit: base for _, commit, base in branch}
            arrived = list(bases)
            for head in (arrived[-1], *lineage.ordered(arrived)[-1:]):
                yield from (head, bases[head])


def _flattened(rows: Iterable[Iterable[str | None]]) -> set[str]:
    return {value for row in rows for value in row if value}
