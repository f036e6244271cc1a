"""Reads the queue and the fleet, in the terms that matching uses."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from devices.models import Device
from scheduler.matching import Phone, Request, why_waiting
from scheduler.models import Attempt
from scheduler.screening import phones_with_stored_before

_BATCH = 50
_STILL_POLLING = timedelta(seconds=6)
"""Three polls. Nothing is kept waiting for a host that has missed that many."""


def free_devices(now: datetime) -> QuerySet[Device]:
    leases = Attempt.objects.filter(device=OuterRef("pk"), state=Attempt.State.LEASED)
    idle = Device.objects.filter(state=Device.State.IDLE, onboarding_asked_at=None)
    return idle.filter(~Exists(leases), seen_at__gte=now - _STILL_POLLING)


def fleet(now: datetime) -> list[Phone]:
    working = (Device.State.IDLE, Device.State.BUSY)
    free = set(free_devices(now).values_list("id", flat=True))
    return [
        Phone(
            device.pk,
            device.serial,
            device.pool,
            profile,
            usable=device.state in working,
            free=device.pk in free,
        )
        for device in Device.objects.defer("vitals_json", "onboarding_json").order_by("id")
        if (profile := device.profile)
    ]


def waiting_requests(now: datetime) -> Iterator[Request]:
    """By priority, then in the order of submission, so a retry keeps its job's place."""
    start = 0
    while batch := list(_waiting()[start : start + _BATCH]):
        yield from (request_of(attempt, now) for attempt in batch)
        start += _BATCH


def queue_position(attempt: Attempt) -> int:
    """1 is next."""
    earlier = Q(priority=attempt.priority, job_id__lt=attempt.job_id)
    return _waiting().filter(Q(priority__lt=attempt.priority) | earlier).count() + 1


def waiting_reason(attempt: Attempt, now: datetime) -> str:
    return why_waiting(request_of(attempt, now), fleet(now))


def request_of(attempt: Attempt, now: datetime) -> Request:
    job = attempt.job
    earlier = job.attempts.filter(retried=True) if attempt.number > 1 else ()
    first_phone = attempt.confirms.device if attempt.confirms else None
    return Request(
        attempt=attempt.pk,
        apks=tuple(build.apk for build in job.builds),
        serial=job.serial,
        pool=first_phone.pool if first_phone else job.pool,
        failed_on=frozenset(failed.device_id for failed in earlier if failed.device_id),
        barred=first_phone.pk if first_phone else None,
        has_before=phones_with_stored_before(attempt, now),
    )


def _waiting() -> QuerySet[Attempt]:
    attempts = Attempt.objects.filter(state=Attempt.State.WAITING).select_related(
        "job__before", "job__after", "job__before_tests", "job__after_tests"
    )
    return attempts.order_by("priority", "job_id", "number")
