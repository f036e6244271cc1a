"""Notices silent hosts, and phones that are stuck or have gone missing. Each is logged once."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils.timesince import timesince

from devices.events import Kind, log_event
from devices.models import Device, Host

SILENT_FOR = timedelta(minutes=3)
"""Longer than it takes to restart an agent, or for it to find a server that was restarted."""
UNREADY_FOR = timedelta(minutes=10)
ON_ONE_STEP_FOR = timedelta(minutes=35)
"""A block may wait 15 minutes for the phone to cool, and is repeated after a time-out."""


@dataclass(frozen=True)
class Stuck:
    device: Device
    step: str
    since: datetime
    phones_on_host: int


def stuck_phones(now: datetime) -> list[Stuck]:
    unready = Q(state=Device.State.UNUSABLE, step_since__lte=now - UNREADY_FOR)
    hung = Q(state=Device.State.BUSY, step_since__lte=now - ON_ONE_STEP_FOR) & ~Q(step="")
    stuck = list(_in_service().filter(unready | hung).order_by("step_since"))
    present = Device.objects.exclude(state=Device.State.OFFLINE)
    hosts = present.filter(host__in={device.host_id for device in stuck}).values_list("host")
    counts = dict(hosts.annotate(Count("id")))
    return [
        Stuck(it, it.step or "Getting ready", it.step_since or now, counts.get(it.host_id, 0))
        for it in stuck
    ]


def notice_trouble(now: datetime) -> None:
    for host in Host.objects.filter(online=False, offline_at__lte=now - SILENT_FOR):
        _log_silence(host, now)
    for stuck in stuck_phones(now):
        advice = stuck.device.problem or "Release it, and check its cable and its agent's log."
        message = (
            f"{stuck.device} has been at “{stuck.step}” for {_age(stuck.since, now)}. "
            f"Phones on its host: {stuck.phones_on_host}. {advice}"
        )
        _log_once(stuck.device, Kind.STUCK, message, now)
    gone = _in_service().filter(state=Device.State.OFFLINE, host__online=True, step_noticed=False)
    for device in gone.filter(step_since__lte=now - UNREADY_FOR):
        message = (
            f"{device} has been gone from its host for {_age(device.seen_at, now)}. "
            "Plug it in again, or retire it."
        )
        _log_once(device, Kind.MISSING, message, now)


def _in_service() -> QuerySet[Device]:
    return Device.objects.filter(duty=Device.Duty.IN_SERVICE).select_related("host")


@transaction.atomic
def _log_silence(host: Host, now: datetime) -> None:
    if not Host.objects.filter(pk=host.pk, offline_at=host.offline_at).update(offline_at=None):
        return
    if phones := _in_service().filter(host=host).count():
        message = (
            f"{host} has been silent for {_age(host.seen_at or now, now)}. Phones out of reach: "
            f"{phones}. Check that its agent runs, and that it can reach the server."
        )
        log_event(host, Kind.HOST_SILENT, message, now)


def _log_once(device: Device, kind: Kind, message: str, now: datetime) -> None:
    if device.step_noticed:
        return
    unnoticed = Device.objects.filter(
        pk=device.pk, step_since=device.step_since, step_noticed=False
    )
    with transaction.atomic():
        if unnoticed.update(step_noticed=True):
            log_event(device, kind, message, now)


def _age(since: datetime, now: datetime) -> str:
    return timesince(since, now).replace("\N{NO-BREAK SPACE}", " ")
