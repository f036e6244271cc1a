"""Turns one submission into a job for each pool that must answer, and gives each its work."""

from collections.abc import Collection
from copy import copy
from uuid import uuid4

from analysis.commits.branches import main_branch
from analysis.stats.comparison import Loosening
from analysis.stats.gate.strictness import spelled
from devices.protocol.messages import Work
from devices.suite.pull_requests import against_base
from devices.suite.schema import Occasion, Suite
from scheduler.jobs.suites import SuiteUse
from scheduler.models import Job


def fan_out(job: Job, work: Work, own: SuiteUse, base: SuiteUse | None) -> list[Job]:
    """Returns unsaved jobs, with the given one first. It must have its place in the repository."""
    # PostgreSQL does not keep the order of a stored suite's keys.
    pools = list(dict.fromkeys([*own.suite.pools, *sorted(base.suite.pools if base else ())]))
    jobs = [job]
    if job.serial or job.pool:
        # Only a base's pools come with these, and naming another phone must not drop them.
        pools = [it for it in pools if it != job.pool] if base else []
    elif pools:
        job.pool = pools.pop(0)
    if pools:
        job.pool_group = uuid4()
        jobs += (_on_pool(job, pool) for pool in pools)
    for each in jobs:
        each.work = work_for(each, work, own, base)
    return jobs


def on_pools_of_late_base(job: Job, work: Work, own: SuiteUse, base: SuiteUse | None) -> list[Job]:
    """Returns unsaved jobs for the pools that a base names, and the job's submission lacks."""
    asked = {it.pool for it in job.on_each_pool()}
    missing = [pool for pool in sorted(base.suite.pools) if pool not in asked] if base else []
    if missing:
        job.pool_group = job.pool_group or uuid4()
    jobs = [_on_pool(job, pool) for pool in missing]
    for each in jobs:
        each.work = work_for(each, work, own, base)
    return jobs


def work_for(job: Job, work: Work, own: SuiteUse, base: SuiteUse | None) -> Work:
    """Returns what is scheduled for a job, under the stricter of its suite and its base's."""
    is_dropped = base and job.pool in base.suite.pools.keys() - own.suite.pools.keys()
    pools = base.suite.pools if base and is_dropped else own.suite.pools
    suite = own.suite.model_copy(update={"pools": pools}).on_pool(job.pool)
    work = work.model_copy(update={"suite": suite, "policy": suite.policy()})
    if base:
        theirs = base.suite.on_pool(job.pool)
        joined = against_base(suite, theirs, has_tests=own.tests, base_has_tests=base.tests)
        loosened = (*([_dropping(own.suite, base.suite)] if is_dropped else []), *joined.loosened)
        work = work.model_copy(update=vars(joined) | {"loosened": loosened})
    return _scheduled(work, [own.suite, *([base.suite] if base else [])], occasions_of(job))


def occasions_of(job: Job) -> Collection[Occasion]:
    if job.kind == Job.Kind.NIGHTLY:
        return [Occasion.NIGHTLY]
    if job.kind == Job.Kind.AA or not (job.revision or job.pull_request):
        return list(Occasion)
    return occasions_at(job.project_id, job.branch, job.pull_request)


def occasions_at(project_id: int, branch: str, pull_request: int | None) -> Collection[Occasion]:
    if pull_request:
        return [Occasion.PULL_REQUEST]
    if branch == main_branch(project_id).name:
        return [Occasion.MAIN]
    # A forge shows another branch's status on its pull request too.
    return [Occasion.PULL_REQUEST, Occasion.MAIN]


def _on_pool(first: Job, pool: str) -> Job:
    job = copy(first)
    job.pk, job.rerun_of, job._state.adding = None, None, True
    job.pool, job.serial, job.idempotency_key = pool, "", ""
    return job


def _dropping(own: Suite, base: Suite) -> Loosening:
    theirs, mine = (spelled(tuple(sorted(it.pools)) or None) for it in (base, own))
    return Loosening(setting="pools", base=theirs, proposed=mine)


def _scheduled(work: Work, suites: list[Suite], occasions: Collection[Occasion]) -> Work:
    """Leaves out each scenario that none of the suites schedules for these occasions."""
    due = {name for suite in suites for name in suite.scheduled_for(occasions)}
    idle = {name for suite in suites for name in suite.scenarios} - due
    kept = {name: it for name, it in work.suite.scenarios.items() if name not in idle}
    of_base = tuple(name for name in work.of_base if name not in idle)
    work = work.model_copy(update={"of_base": of_base})
    if work.suite.scenarios and not (kept or of_base or work.with_defaults):
        # A suite that lists nothing would measure everything.
        return work.model_copy(update={"only": ()})
    return work.model_copy(update={"suite": work.suite.model_copy(update={"scenarios": kept})})
