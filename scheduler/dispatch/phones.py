"""Reads the fleet, in the terms that matching uses."""

import json
from datetime import datetime, timedelta
from functools import lru_cache

from django.db.models import Exists, Min, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from devices.models import Device
from devices.protocol.messages import Profile
from scheduler.dispatch.policy.matching import Phone
from scheduler.models import Attempt

STILL_POLLING = timedelta(seconds=6)
"""Three polls. Nothing is kept waiting for a host that has missed that many."""
ONLINE = (Device.State.IDLE, Device.State.BUSY)


def free_devices(now: datetime) -> QuerySet[Device]:
    """Those that any job may take."""
    return Device.objects.filter(_is_free(now), duty=Device.Duty.IN_SERVICE, quarantined_at=None)


def fleet(now: datetime) -> list[Phone]:
    """Without retired phones, and those that have yet to say what they are."""
    return _phones(Device.objects.all(), now)


def cross_section(now: datetime) -> list[Phone]:
    """A phone of each pool, state and duty. If one could take a job, the rest need not be read."""
    return _phones(Device.objects.filter(_is_first_of_its_kind()), now)


def free_fleet(now: datetime) -> list[Phone]:
    """With a cross-section of the others, by which matching knows whether the lab has hardware."""
    return _phones(Device.objects.filter(_is_free(now) | _is_first_of_its_kind()), now)


def free_phones_of(host_id: int, now: datetime) -> list[Phone]:
    return _phones(Device.objects.filter(_is_free(now), host=host_id), now)


def has_unidentified_phones() -> bool:
    unidentified = Device.objects.filter(profile_json__isnull=True)
    return unidentified.exclude(duty=Device.Duty.RETIRED).exists()


def _is_first_of_its_kind() -> Q:
    kinds = Device.objects.values("pool", "state", "duty")
    return Q(pk__in=kinds.annotate(first=Min("id")).values("first"))


def _is_free(now: datetime) -> Q:
    leases = Attempt.objects.filter(device=OuterRef("pk"), state=Attempt.State.LEASED)
    is_idle = Q(state=Device.State.IDLE, onboarding_asked_at=None, seen_at__gte=now - STILL_POLLING)
    return is_idle & Q(~Exists(leases))


def _phones(devices: QuerySet[Device], now: datetime) -> list[Phone]:
    """JSON comes as text, so that a phone is parsed only when its row has changed."""
    known = devices.filter(profile_json__isnull=False).exclude(duty=Device.Duty.RETIRED)
    rows = known.annotate(
        profile_text=Cast("profile_json", TextField()),
        labels_text=Cast("labels", TextField()),
        is_quarantined=Q(quarantined_at__isnull=False),
        is_free=_is_free(now),
    ).values_list(
        *("id", "serial", "pool", "state", "duty"),
        *("profile_text", "labels_text", "is_quarantined", "is_free"),
    )
    return [_phone(*row) for row in rows.order_by("id")]


@lru_cache(maxsize=8192)
def _phone(
    pk: int,
    serial: str,
    pool: str,
    state: str,
    duty: str,
    profile: str,
    labels: str,
    is_quarantined: bool,
    is_free: bool,
) -> Phone:
    drained = "drained" if duty == Device.Duty.DRAINED else ""
    return Phone(
        pk,
        serial,
        pool,
        Profile.model_validate_json(profile),
        frozenset(json.loads(labels)),
        online=state in ONLINE,
        withheld="quarantined" if is_quarantined else drained,
        reserved=duty == Device.Duty.RESERVED,
        free=is_free,
    )
