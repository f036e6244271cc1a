"""Gives a job the base that was found for it, and decides whether it waits for a better one."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from django.conf import settings

from analysis.commits.revisions import CommitInfo, commits_between
from analysis.commits.sources import GitFacts
from analysis.models import Link
from devices.protocol.messages import SideSpec, Work
from devices.suite.build_checks import SideBuilds, check_builds
from scheduler.jobs.attempts import queue_timeout
from scheduler.jobs.bases.earlier_runs import proposals_like
from scheduler.jobs.bases.search import FoundBase, nearest_build
from scheduler.jobs.builds import assign_build, hold_builds
from scheduler.jobs.fan_out import on_pools_of_late_base, work_for
from scheduler.jobs.spec import JobSpec
from scheduler.jobs.suites import SuiteUse, base_suite
from scheduler.models import Build, Job
from scheduler.models.jobs import BaseSearch


def set_base(
    job: Job, spec: JobSpec, found: FoundBase | None, own_work: Work, use: SuiteUse
) -> None:
    """Completes a new job that is placed in its repository, and whose before is `found`'s."""
    git = spec.git or GitFacts()
    job.merge_queue, job.patch, job.fork = spec.merge_queue, git.patch, git.fork or job.base
    ancestors = found.ancestors if found else ()
    needed = {*ancestors, *(() if job.pull_request else spec.ancestry)}
    sources = {commit: it for commit, it in git.commits.items() if commit in needed}
    search = BaseSearch(ancestors=ancestors, git=GitFacts(commits=sources))
    if found and found.stand_in:
        facts = {"own_work": own_work, "suite_name": use.name, "suite_phones": use.phones}
        search = search.model_copy(update=facts | {"is_first": found.is_first})
    job.base_search = search
    _record(job, found, spec.commit or "", spec.base or "")
    if found and found.stand_in and job.pull_request and not found.is_first:
        limit_s = max(settings.BASE_WAIT_S - git.base_age_s, 0)
        limit_s = limit_s if spec.base_wait_s is None else spec.base_wait_s
        job.base_due_at = job.created_at + timedelta(seconds=limit_s)


def drop_needless_wait(job: Job, found: FoundBase | None) -> None:
    if found and not should_wait(job, found, job.created_at):
        job.base_due_at = None


def search_again(job: Job) -> FoundBase:
    search, commit = job.base_search, job.revision.commit if job.revision else ""
    return nearest_build(job.project, job.after.apk.package, commit, search.ancestors, search.git)


def should_wait(job: Job, found: FoundBase, now: datetime) -> bool:
    """Whether its base's build, or a result that would say what lies between, is on its way."""
    if job.base_due_at is None or found.stand_in is None:
        return False
    # A base that came with a trial merge, or was skipped with no build, has had its turn.
    has_come = job.project.jobs.filter(
        revision__commit=found.base, after__apk_json__package=_app(job)
    )
    if now < job.base_due_at and not has_come.exists():
        return True
    between = proposals_like(job).filter(revision__commit__in=found.ancestors[:-1])
    is_due = now < job.base_due_at + queue_timeout(job)
    return is_due and between.filter(state__in=Job.OPEN).exists()


def move_to_nearest_base(job: Job) -> list[Job]:
    """Has a job that is not queued yet use the nearest build that is stored by now.

    Returns what to queue: the job, and one for each pool that only that build's suite names.
    Raises BadInput if that build cannot be compared with the job's own.
    """
    search, found = job.base_search, search_again(job)
    jobs = [job]
    if found.build and search.own_work and found.stand_in != search.stand_in:
        app, tests = found.build.app, found.build.tests if job.after_tests else None
        hold_builds(app, tests)
        before = SideSpec(build=app.sha256, tests=tests.sha256 if tests else None)
        own = search.own_work.model_copy(update={"before": before})
        sides = _side(app, tests), _side(job.after, job.after_tests)
        warnings = check_builds(*sides, own.suite, own.allow)
        job.before, job.before_tests = app, tests
        job.warnings = list(dict.fromkeys([*job.warnings, *warnings]))
        commit = job.revision.commit if job.revision else ""
        change = CommitInfo(commit, found.build.commit, job.branch, job.pull_request)
        use = SuiteUse(
            own.suite, search.suite_name, _app(job), "", search.suite_phones, bool(tests)
        )
        base = base_suite(job.project, change, use)
        job.work = work_for(job, own, use, base)
        if base and own.suite.pools and job.pool not in own.suite.pools | base.suite.pools:
            # Only an older commit's suite named this pool, whose phones may be gone.
            job.work = job.work.model_copy(update={"only": ()})
        job.base_search = search.model_copy(update={"is_first": False})
        _record(job, found, commit, found.base)
        jobs += on_pools_of_late_base(job, own, use, base)
    job.watches_base = job.base_search.stand_in is not None
    return jobs


def as_compared(change: CommitInfo, found: FoundBase | None) -> CommitInfo:
    """Returns the change with the commit that brought before, and its suite, as the base."""
    return replace(change, base=found.build.commit) if found and found.build else change


def _record(job: Job, found: FoundBase | None, commit: str, base: str) -> None:
    """Notes which commit before is of, and the commits from there to after."""
    stand_in = found.stand_in if found else None
    job.watches_base = stand_in is not None and bool(commit and base)
    if found:
        facts = {"stand_in": stand_in, "ancestors": found.ancestors}
        job.base_search = job.base_search.model_copy(update=facts)
        links = (
            Link(project=job.project, commit=child, ancestor=parent, is_parent=True)
            for child, parent in pairwise(found.ancestors)
        )
        Link.objects.bulk_create(links, ignore_conflicts=True)
    before = stand_in.commit if stand_in else base
    job.commits = []
    if before and not job.flag:
        assign_build(before, job.before, job.before_tests, replace=False)
        # A pull request's trial merge is not on the path from a stand-in to its commit.
        if not (stand_in and job.pull_request):
            between = commits_between(job.project, before, commit)
            job.commits = [before, *between] if between else []


def _app(job: Job) -> str:
    return job.after.apk.package


def _side(app: Build, tests: Build | None) -> SideBuilds:
    return SideBuilds(app=app.apk, tests=tests.apk if tests else None)
