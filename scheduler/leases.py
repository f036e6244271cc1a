"""Answers an agent's poll: renews its leases, grants new ones, and says which are gone."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from analysis.gating import with_gates
from devices.fleet import record_reports, serials_to_onboard
from devices.messages import Fault, Heartbeat, Lease, Orders, Poll, Work
from devices.models import Device, Host
from scheduler.attempts import lock_job, retry_if_due, without_recordings
from scheduler.matching import Phone, match
from scheduler.models import Attempt, Job
from scheduler.queue import fleet, waiting_requests
from scheduler.screening import with_stored_before

UNCLAIMED_LEASE = timedelta(seconds=10)
"""What is left of a lease that a poll does not name: the reply that granted it may be lost."""


@transaction.atomic
def answer_poll(host: Host, poll: Poll, now: datetime) -> Orders:
    record_reports(host, poll.devices, now)
    gone = _renew(host, poll.attempts, now)
    leased = set(_leases_of(host).values_list("device__serial", flat=True))
    return Orders(
        leases=_grant(host, leased, now),
        stop=gone,
        onboard=tuple(serial for serial in serials_to_onboard(host) if serial not in leased),
    )


def leased_attempt(host: Host, attempt_id: UUID) -> Attempt | None:
    return _leases_of(host).filter(pk=attempt_id).select_related("job").first()


def extend_leases(now: datetime) -> None:
    """For a server that has just started: no agent could renew a lease while it was down."""
    Attempt.objects.filter(state=Attempt.State.LEASED).update(expires_at=_lease_end(now))


@transaction.atomic
def take_back(device: Device, why: str, now: datetime) -> bool:
    """Ends the phone's lease, if it has one, and queues the work for another phone."""
    held = Attempt.objects.filter(device=device, state=Attempt.State.LEASED)
    if not (attempt := held.first()):
        return False
    lock_job(attempt.job_id)
    fault = Fault(owner="lab", message=why)
    result = {"fault": fault.model_dump(mode="json")}
    if not held.update(state=Attempt.State.CANCELLED, result_json=result, ended_at=now):
        return False
    retry_if_due(attempt, fault, now)
    return True


def _leases_of(host: Host) -> QuerySet[Attempt]:
    return Attempt.objects.filter(device__host=host, state=Attempt.State.LEASED)


def _lease_end(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.LEASE_S)


def _renew(host: Host, heartbeats: Sequence[Heartbeat], now: datetime) -> tuple[UUID, ...]:
    """Returns the attempts that the host no longer holds."""
    leases = _leases_of(host)
    soon = now + UNCLAIMED_LEASE
    leases.filter(expires_at__gt=soon).update(expires_at=soon)
    gone = []
    for beat in heartbeats:
        renewed = leases.filter(pk=beat.attempt).update(
            expires_at=_lease_end(now), step=beat.progress.step, done_pct=beat.progress.done_pct
        )
        if not renewed:
            gone.append(beat.attempt)
    return tuple(gone)


def _grant(host: Host, leased: set[str], now: datetime) -> tuple[Lease, ...]:
    idle = host.devices.filter(state=Device.State.IDLE, onboarding_asked_at=None)
    free_ids = set(idle.exclude(serial__in=leased).values_list("id", flat=True))
    if not free_ids or not Attempt.objects.filter(state=Attempt.State.WAITING).exists():
        return ()
    phones = fleet(now)
    free = [phone for phone in phones if phone.id in free_ids]
    pairs = list(match(waiting_requests(now), free, phones))
    return tuple(filter(None, (lease(request.attempt, phone, now) for request, phone in pairs)))


def lease(attempt_id: UUID, phone: Phone, now: datetime) -> Lease | None:
    """One conditional update says who won the attempt, and a constraint who won the phone."""
    attempts = Attempt.objects.filter(pk=attempt_id)
    try:
        with transaction.atomic():
            job = lock_job(attempts.get().job_id)
            won = attempts.filter(state=Attempt.State.WAITING).update(
                state=Attempt.State.LEASED,
                device_id=phone.id,
                os_build=phone.profile.fingerprint,
                leased_at=now,
                expires_at=_lease_end(now),
            )
            if not won:
                return None
            job.state = Job.State.RUNNING
            job.save(update_fields=["state"])
            work = _prepare_work(attempts.get(), phone.pool, now)
    except IntegrityError:
        return None
    return Lease(attempt=attempt_id, job=str(job.pk), serial=phone.serial, work=work)


def _prepare_work(attempt: Attempt, pool: str, now: datetime) -> Work:
    """Adds what depends on the phone and the moment, and notes that on the attempt."""
    work, first = attempt.job.work, attempt.confirms
    if first:
        work = without_recordings(work, attempt.only)
    policy = first.policy if first else with_gates(work.policy, attempt.job.project, pool)
    attempt.policy_json = policy.model_dump(mode="json")
    attempt.save(update_fields=["policy_json"])
    return with_stored_before(work.model_copy(update={"policy": policy}), attempt, now)
