"""Saves a new job, and queues its attempts: the first, retries, and a second phone's.

Locks are taken in one order: a job, then its attempts, then its commit. Nothing waits for a job
while it holds an attempt or a phone.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from analysis.fingerprints import fingerprint
from analysis.formats.apk import Apk
from analysis.stats.comparison import Comparison
from scheduler.dispatch.older_agents import least_agent_revision
from scheduler.dispatch.phones import fleet
from scheduler.dispatch.policy.matching import Needs, candidates
from scheduler.events import log_job_queued
from scheduler.models import Attempt, Job, Priority
from scheduler.outbox.triggers import announce_commit

BACKGROUND_TIMEOUTS = 12
"""Background work may have to wait for the night, so it gets this many queue time-outs."""
CONFIRMATION_TIMEOUT = timedelta(seconds=20)
"""The phone was free. If it has not taken the attempt by then, other work got there first."""


def lock_job(job_id: int) -> Job:
    """Locks a job within a transaction, as every change to its attempts must do first."""
    return Job.objects.select_for_update(no_key=True).get(pk=job_id)


def needs_of(job: Job) -> Needs:
    apks = (
        Apk(name=apk.name, package=apk.package, min_sdk=apk.min_sdk, abis=apk.abis)
        for apk in (build.apk for build in job.builds)
    )
    return Needs(
        apks=tuple(dict.fromkeys(apks)),
        serial=job.serial,
        pool=job.pool,
        labels=job.labels,
        rooted=job.root or None,
        agent_revision=least_agent_revision(job),
        journeys=job.work.suite.has_journeys,
    )


def queue_timeout(job: Job) -> timedelta:
    timeouts = BACKGROUND_TIMEOUTS if job.priority == Priority.BACKGROUND else 1
    return timedelta(seconds=job.queue_timeout_s or settings.QUEUE_TIMEOUT_S * timeouts)


def run_timeout(job: Job) -> timedelta:
    return timedelta(seconds=job.run_timeout_s or settings.RUN_TIMEOUT_S)


def save_job(job: Job, needs: Needs | None = None, now: datetime | None = None) -> Attempt | None:
    """Saves a job that is new or has waited for its base, with its first attempt if one is due."""
    needs_phone, is_new = job.needs_phone and not job.base_due_at, job.pk is None
    job.state = Job.State.QUEUED if needs_phone or job.base_due_at else Job.State.RUNNING
    job.save()
    if is_new:
        log_job_queued(job)
    if job.kind == Job.Kind.CHANGE:
        announce_commit(job.revision, f"{job} queued")
    if not needs_phone:
        return None
    return queue_attempt(job, 1, needs or needs_of(job), now or job.created_at)


def queue_attempt(
    job: Job,
    number: int,
    needs: Needs,
    now: datetime,
    *,
    shard: int = 1,
    only: list[str] | None = None,
    policy_json: object = None,
    meant_for: int | None = None,
    confirms: Attempt | None = None,
    timeout: timedelta | None = None,
) -> Attempt:
    return job.attempts.create(
        number=number,
        shard=shard,
        only=only,
        policy_json=policy_json,
        meant_for_id=meant_for,
        confirms=confirms,
        priority=job.priority,
        queued_at=job.created_at,
        needs_json=needs.model_dump(mode="json"),
        lane=fingerprint(job.project_id, int(job.priority), number > 1, needs.key, meant_for),
        created_at=now,
        expires_at=now + (timeout or queue_timeout(job)),
    )


def cancel_attempts(job: Job, now: datetime) -> None:
    job.attempts.filter(state__in=Attempt.OPEN).update(state=Attempt.State.CANCELLED, ended_at=now)


def lab_faults(attempt: Attempt) -> list[Attempt]:
    """Returns the tries at its share of the job that a phone began, and that met a fault."""
    tries = attempt.job.attempts.filter(shard=attempt.shard, confirms=None, device__isnull=False)
    ended = tries.filter(state__in=[Attempt.State.FAULTED, Attempt.State.EXPIRED])
    return list(ended.select_related("device__host"))


def queue_retry(attempt: Attempt, now: datetime) -> None:
    Attempt.objects.filter(pk=attempt.pk).update(retried=True)
    failed_on = sorted(filter(None, {*attempt.needs.failed_on, attempt.device_id}))
    needs = attempt.needs.model_copy(update={"failed_on": tuple(failed_on)})
    queue_attempt(
        attempt.job,
        attempt.job.attempts.count() + 1,
        needs,
        now,
        shard=attempt.shard,
        only=attempt.only,
        # Shards are judged by one policy. A whole job may move to a pool with other gates.
        policy_json=attempt.policy_json if attempt.only else None,
    )


@transaction.atomic
def queue_confirmations(
    job: Job, shards: Sequence[Attempt], comparison: Comparison, now: datetime
) -> bool:
    """Has a second phone measure each red shard again. Returns False if none is free."""
    job = lock_job(job.pk)
    if not job.is_open or job.attempts.exclude(confirms=None).exists():
        return True
    red = list(dict.fromkeys(metric.scenario for metric in comparison.regressions))
    phones, queued = fleet(now), False
    for first in shards:
        only = [name for name in red if first.only is None or name in first.only]
        if not (only and first.sample_set):
            continue
        needs = first.needs.like(first.sample_set.pool, first.rooted)
        needs = needs.model_copy(update={"barred": first.device_id})
        if any(phone.free for phone in candidates(needs, phones)):
            queue_attempt(
                job,
                job.attempts.count() + 1,
                needs,
                now,
                shard=first.shard,
                only=only,
                policy_json=first.policy_json,
                confirms=first,
                timeout=CONFIRMATION_TIMEOUT,
            )
            queued = True
    return queued
