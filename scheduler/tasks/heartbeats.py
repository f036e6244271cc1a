"""Tells a silent agent from a server that was not listening, and whether any worker runs."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from scheduler.dispatch.leases import extend_leases
from scheduler.models import ProcessHeartbeat

CALL_BACK = timedelta(seconds=5)
"""After an outage, every agent that still runs has polled again by then."""
WORKER_SILENCE = timedelta(seconds=30)
NO_WORKER = (
    "No worker is taking work, so jobs do not end and nobody is notified. "
    "Check Redis, and that `pacegate worker` and `pacegate beat` are running."
)


def shortest_outage() -> timedelta:
    """Returns the shortest outage that matters: every lease outlasts a shorter one."""
    return timedelta(seconds=max(settings.LEASE_S / 4, 2))


@transaction.atomic
def record_server_heartbeat(now: datetime) -> None:
    """Records it. The first after an outage, of servers or database, renews each lease."""
    last = ProcessHeartbeat.objects.filter(part=ProcessHeartbeat.Part.SERVER)
    if last.filter(at__lt=now - shortest_outage()).update(resumed_at=now):
        extend_leases(now)
    _record(ProcessHeartbeat.Part.SERVER, now)


def agents_could_report(now: datetime) -> bool:
    listening = ProcessHeartbeat.objects.filter(
        part=ProcessHeartbeat.Part.SERVER, at__gte=now - shortest_outage()
    )
    return listening.exclude(resumed_at__gt=now - CALL_BACK).exists()


def record_worker_heartbeat(now: datetime) -> None:
    _record(ProcessHeartbeat.Part.WORKER, now)


def a_worker_runs(now: datetime) -> bool:
    return ProcessHeartbeat.objects.filter(
        part=ProcessHeartbeat.Part.WORKER, at__gte=now - WORKER_SILENCE
    ).exists()


def another_secret_is_in_use(now: datetime) -> bool:
    alive = ProcessHeartbeat.objects.filter(at__gte=now - max(WORKER_SILENCE, shortest_outage()))
    return alive.exclude(secret_fingerprint=_secret_fingerprint()).exists()


def another_secret_was_last_used() -> bool:
    """Whether the server last had another secret, whether or not it still runs."""
    last = ProcessHeartbeat.objects.filter(part=ProcessHeartbeat.Part.SERVER)
    return last.exclude(secret_fingerprint=_secret_fingerprint()).exists()


def _record(part: ProcessHeartbeat.Part, now: datetime) -> None:
    ProcessHeartbeat.objects.bulk_create(
        [ProcessHeartbeat(part=part, at=now, secret_fingerprint=_secret_fingerprint())],
        update_conflicts=True,
        update_fields=["at", "secret_fingerprint"],
        unique_fields=["part"],
    )


def _secret_fingerprint() -> str:
    return salted_hmac("pacegate.pulse", "", algorithm="sha256").hexdigest()
