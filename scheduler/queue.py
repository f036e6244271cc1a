"""Reads the queue and the fleet, in the terms that matching uses."""

from collections.abc import Iterator

from django.db.models import QuerySet

from devices.models import Device
from scheduler.matching import Phone, Request, why_waiting
from scheduler.models import Attempt

_BATCH = 50


def fleet() -> list[Phone]:
    working = (Device.State.IDLE, Device.State.BUSY)
    return [
        Phone(device.pk, device.serial, device.pool, profile, usable=device.state in working)
        for device in Device.objects.defer("vitals_json", "onboarding_json").order_by("id")
        if (profile := device.profile)
    ]


def waiting_requests() -> Iterator[Request]:
    """In the order of submission, so a retry keeps its job's place."""
    start = 0
    while batch := list(_waiting()[start : start + _BATCH]):
        yield from map(_request, batch)
        start += _BATCH


def queue_position(attempt: Attempt) -> int:
    """1 is next."""
    return _waiting().filter(job_id__lt=attempt.job_id).count() + 1


def waiting_reason(attempt: Attempt) -> str:
    return why_waiting(_request(attempt), fleet())


def _waiting() -> QuerySet[Attempt]:
    return Attempt.objects.filter(state=Attempt.State.WAITING).select_related(
        "job__before", "job__after", "job__before_tests", "job__after_tests"
    )


def _request(attempt: Attempt) -> Request:
    job = attempt.job
    earlier = job.attempts.filter(retried=True) if attempt.number > 1 else ()
    return Request(
        attempt=attempt.pk,
        apks=tuple(build.apk for build in job.builds),
        serial=job.serial,
        pool=job.pool,
        failed_on=frozenset(failed.device_id for failed in earlier if failed.device_id),
    )
