"""Starts bisections, and turns each step of the pure search into a background job."""

from datetime import datetime

from django.conf import settings
from django.db import transaction

from analysis.errors import BadInput
from analysis.models import Revision
from analysis.stats.bisection import CommitPair, Conclusion, PairOutcome, next_step
from analysis.stats.comparison import Comparison, FailureKind, Verdict
from analysis.stats.policy import Limits, Policy
from analysis.stats.samples import Side
from scheduler.jobs.attempts import lock_job, needs_of, save_job
from scheduler.jobs.builds import hold_builds, require_files
from scheduler.jobs.derived.derive import (
    StoredSide,
    can_lend_tests,
    derive,
    without_recordings,
)
from scheduler.models import Attempt, Bisection, Job, Priority
from scheduler.outbox.triggers import announce_bisection
from scheduler.tasks.isolation import log_and_continue


def why_not_bisectable(job: Job) -> str | None:
    if job.kind not in (Job.Kind.CHANGE, Job.Kind.NIGHTLY) or job.flag:
        return f"Job {job.pk} does not compare two submitted commits. Bisect a job that does."
    if job.is_open:
        return f"Job {job.pk} has no verdict yet. Wait for it to end."
    if not _worst_metrics(job):
        return f"Nothing regressed in job {job.pk}, so there is nothing to bisect."
    if not job.commits:
        return (
            f"The commits between the sides of job {job.pk} are unknown. Submit it again from a "
            "clone that holds them all, or send them as `ancestry`."
        )
    if len(job.commits) == 2:
        return (
            f"No commit is known between the sides of job {job.pk}, so there is none to rule out."
        )
    return None


@transaction.atomic
def start_bisection(job: Job, scenario: str, now: datetime) -> tuple[Bisection, bool]:
    """Returns it, and whether it is new. One that has ended goes on if it now can."""
    job = lock_job(job.pk)
    if why_not := why_not_bisectable(job):
        raise BadInput(why_not)
    require_files(job)
    red = _worst_metrics(job)
    scenario = scenario or next(iter(red))
    if scenario not in red:
        raise BadInput(f"{scenario} did not regress in {job}. Choose from {', '.join(red)}.")
    bisection, is_new = _get_or_create(job, scenario, now)
    _advance(bisection, now)
    return bisection, is_new


def bisect_if_due(job: Job, now: datetime) -> None:
    """Starts bisections for a branch's or a night's job that has ended. The sweep advances them."""
    is_on_branch = job.pull_request is None and job.priority != Priority.BACKGROUND
    is_due = is_on_branch or job.kind == Job.Kind.NIGHTLY
    if is_due and not why_not_bisectable(job) and len(_builds(job)) > 2:
        for scenario in list(_worst_metrics(job))[: settings.AUTO_BISECTIONS]:
            _get_or_create(job, scenario, now)


def advance_bisections(now: datetime) -> None:
    running = Bisection.objects.filter(state=Bisection.State.RUNNING)
    for pk, job_id in running.exclude(steps__state__in=Job.OPEN).values_list("id", "job"):
        with log_and_continue(f"advance bisection {pk}"), transaction.atomic():
            lock_job(job_id)
            if bisection := running.filter(pk=pk).first():
                _advance(bisection, now)


def scenarios_to_bisect(job: Job) -> list[str]:
    """Returns those that could be bisected, and have no running or finished bisection."""
    taken = job.bisections.exclude(state=Bisection.State.CANCELLED).values_list(
        "scenario", flat=True
    )
    return [] if why_not_bisectable(job) else [s for s in _worst_metrics(job) if s not in taken]


def steps_of(bisection: Bisection) -> list[tuple[Job, PairOutcome | None]]:
    return steps_of_each([bisection])[bisection]


def steps_of_each(
    bisections: list[Bisection],
) -> dict[Bisection, list[tuple[Job, PairOutcome | None]]]:
    """Reads the steps of any number of bisections in one query."""
    steps = Job.objects.filter(bisection__in=bisections).select_related("comparison")
    steps = steps.defer("work_json").order_by("id")
    return {
        it: [(step, _outcome_of(step, it)) for step in steps if step.bisection_id == it.pk]
        for it in bisections
    }


def confirmations_of(culprit: Revision) -> list[tuple[Bisection, Job, PairOutcome]]:
    """Returns each bisection that blames a commit, and the step that held it against its parent."""
    bisections = list(culprit.bisections.select_related("job").order_by("id"))
    found = []
    for bisection, steps in steps_of_each(bisections).items():
        red = [
            (bisection, step, outcome)
            for step, outcome in steps
            if outcome and (outcome.after, outcome.verdict) == (culprit.commit, Verdict.REGRESSED)
        ]
        place = bisection.job.commits.index
        found += sorted(red, key=lambda it: place(it[2].before))[-1:]
    return found


def _outcome_of(step: Job, bisection: Bisection) -> PairOutcome | None:
    """Returns what a job says of the bisected metric, once it has finished."""
    if step.state != Job.State.FINISHED or step.comparison is None:
        return None
    verdict, change_pct = _finding(step.comparison.comparison, bisection)
    before, after = step.commits[0], step.commits[-1]
    return PairOutcome(before=before, after=after, verdict=verdict, change_pct=change_pct)


def _finding(comparison: Comparison, bisection: Bisection) -> tuple[Verdict, float | None]:
    for metric in comparison.metrics:
        if (metric.scenario, metric.metric) == (bisection.scenario, bisection.metric):
            return metric.verdict, metric.change_pct
    if comparison.verdict is Verdict.UNCHANGED and not comparison.metrics:
        return Verdict.UNCHANGED, None  # The two commits have one build.
    is_broken = any(f.side is Side.AFTER or f.kind is FailureKind.JOB for f in comparison.failures)
    return Verdict.FAILED if is_broken else Verdict.INCONCLUSIVE, None


def _worst_metrics(job: Job) -> dict[str, str]:
    """Returns the worst metric of each regressed scenario, worst first."""
    worst: dict[str, str] = {}
    for metric in job.comparison.comparison.regressions if job.comparison else ():
        worst.setdefault(metric.scenario, metric.metric)
    return worst


def _get_or_create(job: Job, scenario: str, now: datetime) -> tuple[Bisection, bool]:
    pools = job.attempts.filter(state=Attempt.State.MEASURED).values_list("sample_set__pool")
    facts = {"metric": _worst_metrics(job)[scenario], "pool": pools[0][0], "created_at": now}
    return job.bisections.get_or_create(scenario=scenario, defaults=facts)


def _advance(bisection: Bisection, now: datetime) -> None:
    """Queues the next step or stores the finding. Needs the lock of the bisected job."""
    steps = steps_of(bisection)
    if any(step.is_open for step, _ in steps):
        return
    job, builds = bisection.job, _builds(bisection.job)
    outcomes = list(filter(None, [_outcome_of(job, bisection), *(found for _, found in steps)]))
    step = next_step(job.commits, builds, outcomes)
    while isinstance(step, CommitPair) and (lost := _lost(step, builds)):
        builds = {commit: it for commit, it in builds.items() if commit not in lost}
        step = next_step(job.commits, builds, outcomes)
    if isinstance(step, Conclusion):
        bisection.state, bisection.ended_at = Bisection.State.FINISHED, bisection.ended_at or now
        bisection.conclusion_json = step.model_dump(mode="json")
        bisection.culprits.set(job.project.revisions.filter(commit__in=step.confirmed))
    else:
        bisection.state = Bisection.State.RUNNING
        bisection.conclusion_json = bisection.ended_at = None
        _queue_step(bisection, step, builds, now)
    bisection.save()
    announce_bisection(bisection)


def _builds(job: Job) -> dict[str, StoredSide]:
    """Returns each commit's builds. One without tests borrows the job's, or else is skipped."""
    stored = job.project.commit_builds.filter(commit__in=job.commits, package=job.after.apk.package)
    builds = {
        entry.commit: StoredSide(entry.app, job.after_tests and (entry.tests or job.after_tests))
        for entry in stored.select_related("app", "tests")
        if entry.tests or can_lend_tests(job.after, job.after_tests, entry.app)
    }
    builds[job.commits[0]] = StoredSide(job.before, job.before_tests)
    builds[job.commits[-1]] = StoredSide(job.after, job.after_tests)
    return {
        commit: side
        for commit, side in builds.items()
        if not any(it and it.removed_at for it in side)
    }


def _lost(step: CommitPair, builds: dict[str, StoredSide]) -> set[str]:
    """Returns its commits whose files are gone, and keeps retention off the others'."""
    sides = {it: builds[it] for it in (step.before, step.after) if it in builds}
    return {commit for commit, it in sides.items() if not hold_builds(it.app, it.tests)}


def _queue_step(
    bisection: Bisection, step: CommitPair, builds: dict[str, StoredSide], now: datetime
) -> None:
    job = bisection.job
    work = without_recordings(job.work, [bisection.scenario])
    policy = _gating(work.policy, bisection.scenario, bisection.metric)
    queued = derive(
        job,
        *(builds[step.before], builds[step.after]),
        work=work.model_copy(update={"policy": policy}),
        bisection=bisection,
        kind=Job.Kind.BISECTION,
        priority=Priority.BACKGROUND,
        commits=[step.before, step.after],
        serial=job.serial,
        pool=bisection.pool,
        run_timeout_s=job.run_timeout_s,
        created_at=now,
    )
    rooted = job.shards.filter(state=Attempt.State.MEASURED).values_list("rooted", flat=True)
    save_job(queued, needs_of(queued).like(bisection.pool, rooted.first()))


def _gating(policy: Policy, scenario: str, metric: str) -> Policy:
    """Makes a metric gate, so that it is measured until it is settled, whatever its noise."""
    metrics = policy.metrics.get(scenario, {})
    limits = metrics.get(metric, Limits()).model_copy(update={"gate": True})
    gated = policy.metrics | {scenario: metrics | {metric: limits}}
    return policy.model_copy(update={"metrics": gated})
