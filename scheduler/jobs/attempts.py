"""Queues an attempt, and decides what follows one that met a fault.

Locks are taken in one order: a job, then its attempts, then its commit. Nothing waits for a job
while it holds an attempt or a phone.
"""

from datetime import datetime, timedelta

from django.conf import settings

from analysis.fingerprints import fingerprint
from analysis.formats.apk import Apk
from devices.protocol.messages import Fault
from scheduler.dispatch.older_agents import least_agent_revision
from scheduler.dispatch.policy.matching import Needs
from scheduler.events import log_attempt_ended, log_job_queued
from scheduler.models import Attempt, Job, Priority
from scheduler.outbox.triggers import announce_commit

BACKGROUND_PATIENCE = 12
"""Background work may have to wait for the night, so it gets this many queue time-outs."""


def lock_job(job_id: int) -> Job:
    """Every change to a job's attempts takes this lock first, within a transaction."""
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
    )


def queue_timeout(job: Job) -> timedelta:
    timeouts = BACKGROUND_PATIENCE if job.priority == Priority.BACKGROUND else 1
    return timedelta(seconds=job.queue_timeout_s or settings.QUEUE_TIMEOUT_S * timeouts)


def run_timeout(job: Job) -> timedelta:
    return timedelta(seconds=job.run_timeout_s or settings.RUN_TIMEOUT_S)


def enqueue(job: Job, needs: Needs | None = None) -> Attempt | None:
    """Saves a new job, with its first attempt if it needs a phone."""
    needs_phone = job.needs_phone
    job.state = Job.State.QUEUED if needs_phone else Job.State.RUNNING
    job.save()
    log_job_queued(job)
    if job.kind == Job.Kind.CHANGE:
        announce_commit(job.revision, f"{job} queued")
    return queue_attempt(job, 1, needs or needs_of(job), job.created_at) if needs_phone else None


def next_number(job: Job) -> int:
    return job.attempts.count() + 1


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
    patience: timedelta | None = None,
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
        expires_at=now + (patience or queue_timeout(job)),
    )


def end_unmeasured(attempt: Attempt, state: Attempt.State, fault: Fault, now: datetime) -> None:
    """For an open attempt that the server itself ends. Needs its job's lock."""
    attempt.state, attempt.ended_at = state, now
    attempt.result_json = {"fault": fault.model_dump(mode="json")}
    attempt.save(update_fields=["state", "ended_at", "result_json"])
    log_attempt_ended(attempt)
    follow_up(attempt, fault, now)


def follow_up(attempt: Attempt, fault: Fault, now: datetime) -> None:
    """The lab's fault is retried, a bounded number of times. The job's ends all of its shards."""
    if attempt.confirms_id:
        return  # There is a verdict already, and people are waiting for it.
    job = attempt.job
    if fault.owner == "job":
        others = job.attempts.filter(state__in=Attempt.OPEN)
        others.update(state=Attempt.State.CANCELLED, ended_at=now)
    elif attempt.device_id and len(lab_faults(attempt)) < settings.MAX_ATTEMPTS:
        _retry(attempt, attempt.device_id, now)
    # The sweep looks for jobs to judge among the running ones alone, however long the queue is.
    states = set(job.attempts.filter(retried=False).values_list("state", flat=True))
    state = Job.State.QUEUED if states == {Attempt.State.WAITING} else Job.State.RUNNING
    Job.objects.filter(pk=job.pk).update(state=state)


def lab_faults(attempt: Attempt) -> list[Attempt]:
    """The tries at its share of the job that a phone began, and that ended in a fault."""
    tries = attempt.job.attempts.filter(shard=attempt.shard, confirms=None, device__isnull=False)
    ended = tries.filter(state__in=[Attempt.State.FAULTED, Attempt.State.EXPIRED])
    return list(ended.select_related("device__host"))


def _retry(attempt: Attempt, failed_on: int, now: datetime) -> None:
    Attempt.objects.filter(pk=attempt.pk).update(retried=True)
    needs = attempt.needs
    needs = needs.model_copy(update={"failed_on": tuple(sorted({*needs.failed_on, failed_on}))})
    queue_attempt(
        attempt.job,
        next_number(attempt.job),
        needs,
        now,
        shard=attempt.shard,
        only=attempt.only,
        # Shards are judged by one policy. A whole job may move to a pool with other gates.
        policy_json=attempt.policy_json if attempt.only else None,
    )
