"""Tells a silent agent from a server that was not listening, and whether any worker runs."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from scheduler.dispatch.leases import extend_leases
from scheduler.models import Pulse

CALL_BACK = timedelta(seconds=5)
"""After an outage, every agent that still runs has polled again by then."""
WORKER_SILENCE = timedelta(seconds=30)
NO_WORKER = (
    "No worker is taking work, so jobs do not end and nobody is notified. "
    "Check Redis, and that `pacegate worker` and `pacegate beat` are running."
)


def shortest_outage() -> timedelta:
    """A shorter one is harmless, since every lease outlasts it."""
    return timedelta(seconds=max(settings.LEASE_S / 4, 2))


@transaction.atomic
def record_server_pulse(now: datetime) -> None:
    """The first after an outage, of the servers or of the database, gives each lease a new term."""
    last = Pulse.objects.filter(part=Pulse.Part.SERVER)
    if last.filter(at__lt=now - shortest_outage()).update(resumed_at=now):
        extend_leases(now)
    _record(Pulse.Part.SERVER, now)


def agents_could_report(now: datetime) -> bool:
    listening = Pulse.objects.filter(part=Pulse.Part.SERVER, at__gte=now - shortest_outage())
    return listening.exclude(resumed_at__gt=now - CALL_BACK).exists()


def record_worker_pulse(now: datetime) -> None:
    _record(Pulse.Part.WORKER, now)


def a_worker_runs(now: datetime) -> bool:
    return Pulse.objects.filter(part=Pulse.Part.WORKER, at__gte=now - WORKER_SILENCE).exists()


def another_secret_is_in_use(now: datetime) -> bool:
    alive = Pulse.objects.filter(at__gte=now - max(WORKER_SILENCE, shortest_outage()))
    return alive.exclude(secret_fingerprint=_secret_fingerprint()).exists()


def another_secret_was_last_used() -> bool:
    """By the server, whether or not it still runs."""
    last = Pulse.objects.filter(part=Pulse.Part.SERVER)
    return last.exclude(secret_fingerprint=_secret_fingerprint()).exists()


def _record(part: Pulse.Part, now: datetime) -> None:
    Pulse.objects.bulk_create(
        [Pulse(part=part, at=now, secret_fingerprint=_secret_fingerprint())],
        update_conflicts=True,
        update_fields=["at", "secret_fingerprint"],
        unique_fields=["part"],
    )


def _secret_fingerprint() -> str:
    return salted_hmac("pacegate.pulse", "", algorithm="sha256").hexdigest()
