"""Keeps the record of hosts and phones in step with what the agents report."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction

from devices.messages import DeviceReport
from devices.models import Device, Host
from devices.pools import pool_of

ONBOARDING_TIMEOUT = timedelta(minutes=15)


@transaction.atomic
def record_reports(host: Host, reports: Sequence[DeviceReport], now: datetime) -> None:
    """A poll lists all of a host's phones, so one that it leaves out is offline."""
    Host.objects.filter(pk=host.pk).update(online=True, seen_at=now)
    for report in reports:
        fields = _reported_fields(report, now)
        if not host.devices.filter(serial=report.serial).update(**fields):
            host.devices.create(serial=report.serial, **fields)
    host.devices.exclude(seen_at=now).update(state=Device.State.OFFLINE)


def _reported_fields(report: DeviceReport, now: datetime) -> dict[str, object]:
    fields: dict[str, object] = {"state": report.state, "problem": report.problem, "seen_at": now}
    if report.profile:
        fields["profile_json"] = report.profile.model_dump(mode="json")
        fields["virtual"] = report.profile.virtual
        fields["pool"] = pool_of(report.profile)
    if report.vitals:
        fields["vitals_json"] = report.vitals.model_dump(mode="json")
    if report.onboarding:
        fields["onboarding_json"] = report.onboarding.model_dump(mode="json")
        fields["onboarded_at"] = now
        fields["onboarding_asked_at"] = None
    return fields


@transaction.atomic
def mark_silent_hosts_offline(silent_since: datetime) -> None:
    silent = Host.objects.filter(online=True, seen_at__lt=silent_since)
    Device.objects.filter(host__in=silent).update(state=Device.State.OFFLINE)
    silent.update(online=False)


def ask_for_onboarding(device: Device, now: datetime) -> None:
    Device.objects.filter(pk=device.pk).update(onboarding_asked_at=now)


def serials_to_onboard(host: Host) -> tuple[str, ...]:
    """An order is repeated until the phone is busy with it, in case a reply is lost."""
    asked = host.devices.filter(
        onboarding_asked_at__isnull=False, state__in=[Device.State.IDLE, Device.State.UNUSABLE]
    )
    return tuple(asked.values_list("serial", flat=True))


def drop_unanswered_onboardings(now: datetime) -> None:
    """A phone takes no job while it waits to be onboarded, so that wait has to end."""
    unanswered = Device.objects.filter(onboarding_asked_at__lt=now - ONBOARDING_TIMEOUT)
    unanswered.update(onboarding_asked_at=None)
