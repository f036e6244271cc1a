"""Finds the results that measured two commits against each other. Pages show these, unchanged."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Q

from analysis.commits.answers import WORST_FIRST, current_results
from analysis.models import Project, Revision, StoredComparison
from scheduler.models import Build, CommitBuild, Job

_RECENT_JOBS = 50


@dataclass(frozen=True)
class PairEnd:
    """One side of a pair, as a person names it."""

    commit: str
    """Empty for a build that was named by its SHA-256."""
    revision: Revision | None
    """None too for a commit that is known only as the base of another."""
    builds: list[tuple[Build, int | None]]
    """Each of its apps, and the id of that app's tests."""

    def as_side(self, side: str) -> Q:
        """Matches the jobs that had it on that side. A Microbenchmark's code is in its tests."""
        untested = Q(**{f"{side}_tests": None})
        each = (
            Q(**{side: app}) & (Q(**{f"{side}_tests": tests}) | untested if tests else Q())
            for app, tests in self.builds
        )
        return reduce(or_, each, Q(pk__in=[]))


@dataclass(frozen=True)
class PairResult:
    stored: StoredComparison
    job: Job | None
    """None for an import."""

    @property
    def phones(self) -> str:
        """Names the models that it was measured on."""
        conditions = self.stored.comparison.conditions
        return ", ".join(dict.fromkeys(f"{it.model}, Android {it.android}" for it in conditions))


def end_of_commit(project: Project, commit: str, app: Build | None = None) -> PairEnd:
    """Returns a commit, by its whole name, with all of its apps or with that one."""
    stored = CommitBuild.objects.filter(project=project, commit=commit).select_related("app")
    builds = [(it.app, it.tests_id) for it in stored if app in (None, it.app)]
    return PairEnd(commit, project.revisions.filter(commit=commit).first(), builds)


def results_of_pair(before: PairEnd, after: PairEnd) -> list[PairResult]:
    """Returns the results that stand, worst first. Those that decide after come before the rest."""
    jobs = Job.objects.filter(before.as_side("before"), after.as_side("after"), flag="")
    jobs = jobs.exclude(kind=Job.Kind.AA).exclude(comparison=None).order_by("-id")
    jobs = jobs.select_related("comparison__acceptance", "bisection").defer("work_json")
    alike = {job.comparison_id: job for job in jobs[:_RECENT_JOBS] if job.has_before}
    own = [
        stored
        for stored in standing_results(after)
        if stored.pk in alike or (before.commit and stored.compared_with == before.commit)
    ]
    others: dict[tuple[str, int | None], PairResult] = {}
    for job in alike.values():
        # The commit's own results that are not among `own` were replaced.
        is_own = after.revision and (job.revision_id, job.kind) == (after.revision.pk, "change")
        if job.comparison and _answers(PairResult(job.comparison, job)) and not is_own:
            question = job.comparison.subject, job.bisection_id
            others.setdefault(question, PairResult(job.comparison, job))
    return [*filter(_answers, with_jobs(own)), *sorted(others.values(), key=_rank)]


def standing_results(end: PairEnd) -> list[StoredComparison]:
    """Returns the results that decide a commit's apps, with no flag forced, worst first."""
    apps = {app.apk.package for app, _ in end.builds}
    results = current_results(end.revision) if end.revision else ()
    return [it for it in results if not it.flag and (it.app in apps or not (it.app and apps))]


def with_jobs(results: list[StoredComparison]) -> list[PairResult]:
    jobs = Job.objects.filter(comparison__in=results).select_related("bisection")
    job_of = {job.comparison_id: job for job in jobs.defer("work_json")}
    return [PairResult(stored, job_of.get(stored.pk)) for stored in results]


def jobs_that_only_measured(revision: Revision) -> list[int]:
    """Returns the ids of the bisection steps and measured pairs whose after is this commit."""
    builds = CommitBuild.objects.filter(project=revision.project_id, commit=revision.commit)
    jobs = Job.objects.filter(after__in=builds.values("app")).exclude(kind=Job.Kind.AA)
    rows = jobs.order_by("-id").values_list("id", "revision", "commits")[:_RECENT_JOBS]
    return [pk for pk, own, commits in rows if not own and commits[-1:] == [revision.commit]]


def _answers(result: PairResult) -> bool:
    """Whether it says anything of the pair, unlike a job that was skipped or met only faults."""
    stored = result.stored
    if result.job and result.job.skip:
        return False
    return stored.measured or bool(stored.comparison_json["metrics"])


def _rank(result: PairResult) -> tuple[int, bool]:
    is_one_scenario = bool(result.job and result.job.bisection_id)
    return WORST_FIRST.index(result.stored.outcome), is_one_scenario
