"""Runs each suite's nightly scenarios once a night, on the main branch's latest stored build."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from django.conf import settings
from django.db import transaction

from analysis.commits.branches import main_branch
from analysis.commits.revisions import CommitLocation, commits_between
from analysis.models import Project
from analysis.stats.comparison import Comparison, Verdict
from analysis.stats.samples import Side
from devices.protocol.messages import Allow, SideSpec, Work
from devices.suite.schema import Occasion
from scheduler.jobs.builds import hold_builds
from scheduler.jobs.derived.derive import can_lend_tests
from scheduler.jobs.enqueue import enqueue
from scheduler.jobs.fan_out import fan_out
from scheduler.jobs.spec import JobSpec
from scheduler.jobs.suites import SuiteUse
from scheduler.models import Build, CommitBuild, Job, NightlySuite, Priority
from scheduler.tasks.isolation import log_and_continue

_JOB_FIELDS = ("serial", "pool", "labels", "root", "run_timeout_s")


def night_of(now: datetime) -> date:
    """Returns the day on which the latest night began."""
    return (now.astimezone(UTC) - timedelta(hours=settings.NIGHTLY_HOUR)).date()


def record_nightly(
    project: Project,
    place: CommitLocation,
    spec: JobSpec,
    use: SuiteUse,
    mocks: str | None,
    now: datetime,
    *,
    stored_only: bool = False,
) -> None:
    """Keeps what a commit of the main branch wants measured at night. Others are ignored."""
    has_nightly = bool(use.suite.scheduled_for([Occasion.NIGHTLY]))
    known = project.nightly_suites.filter(app=use.app)
    if place.revision is None or place.pull_request or use.flag:
        return
    if not (has_nightly or known.exists()) or place.branch != main_branch(project.pk).name:
        return
    commit = place.revision.commit
    facts: dict[str, object] = {"commit": commit}
    if spec.suite:
        known = known.filter(name=use.name)
        facts |= {"suite_json": use.suite.model_dump(mode="json"), "mocks": mocks or ""}
        facts["allow"] = sorted(set(spec.allow) - {Allow.ERASE})
    if not stored_only:  # A stored build names no phones, and so serves them all.
        known = known.filter(name=use.name, phones=use.phones)
        facts["job_fields"] = {name: getattr(spec, name) for name in _JOB_FIELDS}
    rows = list(known)
    # Pipelines end in any order, and an old one may be run again.
    behind = known.filter(
        pk__in=[it.pk for it in rows if not commits_between(project, commit, it.commit)]
    )
    if spec.suite and not has_nightly:
        behind.delete()
    elif rows:
        behind.update(**facts)
    elif has_nightly:
        key = {"app": use.app, "name": use.name, "phones": use.phones}
        first = NightlySuite(
            project=project, first_commit=commit, night=night_of(now), **key, **facts
        )
        NightlySuite.objects.bulk_create([first], ignore_conflicts=True)


def schedule_nightly_runs(now: datetime) -> None:
    """Queues what is due. A night that the server slept through is made up for, once."""
    night = night_of(now)
    due = NightlySuite.objects.filter(night__lt=night)
    for nightly in due.exclude(jobs__state__in=Job.OPEN).select_related("project"):
        with log_and_continue(f"queue {nightly}"), transaction.atomic():
            # Of two sweeps that come at once, the update lets one through.
            if due.filter(pk=nightly.pk).update(night=night):
                for job in _jobs_of(nightly, now):
                    enqueue(job)


def _jobs_of(nightly: NightlySuite, now: datetime) -> Iterator[Job]:
    """Yields a job for each pool that has not yet measured the latest build."""
    project, suite = nightly.project, nightly.suite
    stored = project.commit_builds.filter(package=nightly.app).select_related("app", "tests")
    after = stored.filter(commit=nightly.commit).first()
    if after is None or not hold_builds(after.app, after.tests):
        return
    revision = project.revisions.get(commit=nightly.commit)
    first = Job(
        project=project,
        nightly=nightly,
        kind=Job.Kind.NIGHTLY,
        priority=Priority.BACKGROUND,
        revision=revision,
        branch=main_branch(project.pk).name,
        after=after.app,
        after_tests=after.tests,
        created_at=now,
        **nightly.job_fields,
    )
    side = _side_spec(after.app, after.tests)
    mocks, allow = nightly.mocks or None, frozenset(nightly.allow)
    work = Work(
        before=side, after=side, suite=suite, policy=suite.policy(), mocks=mocks, allow=allow
    )
    for job in fan_out(first, work, SuiteUse(suite, nightly.name), None):
        since = last_measured(nightly, job.pool)
        commits = [since, *commits_between(project, since, nightly.commit)]
        builds = {it.commit: it for it in stored.filter(commit__in=commits)}
        older = (builds[it] for it in commits if it in builds and it != nightly.commit)
        if before := next((it for it in older if _can_be_before(it, after)), None):
            job.before, job.before_tests = before.app, after.tests and (before.tests or after.tests)
            job.work = job.work.model_copy(
                update={"before": _side_spec(job.before, job.before_tests)}
            )
            job.base = before.commit
            job.commits = commits[commits.index(before.commit) :] if len(commits) > 1 else []
            yield job


def last_measured(nightly: NightlySuite, pool: str) -> str:
    """Returns the commit to compare with. A night that a fault or noise left open keeps it."""
    ended = nightly.jobs.filter(pool=pool, state=Job.State.FINISHED).order_by("-revision", "-id")
    for job in ended.select_related("comparison", "revision").iterator(chunk_size=10):
        comparison = job.comparison.comparison if job.comparison else None
        if comparison and job.revision and not _is_left_open(comparison):
            return job.revision.commit
    return nightly.first_commit


def _is_left_open(comparison: Comparison) -> bool:
    """What fails on before would fail there every night, so that is no reason to stay."""
    is_noisy = any(gap.owner == "noise" for gap in comparison.unjudged)
    is_cut_short = any(it.side is not Side.BEFORE for it in comparison.failures)
    return is_cut_short or (is_noisy and comparison.verdict is Verdict.INCONCLUSIVE)


def _can_be_before(build: CommitBuild, after: CommitBuild) -> bool:
    has_tests = build.tests or can_lend_tests(after.app, after.tests, build.app)
    return bool(has_tests) and hold_builds(build.app, build.tests)


def _side_spec(app: Build, tests: Build | None) -> SideSpec:
    return SideSpec(build=app.sha256, tests=tests.sha256 if tests else None)
