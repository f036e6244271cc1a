"""Takes a phone out of service, and brings it back. Each change is one conditional update."""

from datetime import datetime, timedelta

from django.db import transaction

from devices.inventory.fleet import FIRST_CALIBRATION_WAIT
from devices.inventory.problems import HealthProblem
from devices.models import Device, Host
from scheduler.events import Kind, log_event
from scheduler.health.diagnosis import Diagnosis

_LONGEST_WAIT = timedelta(days=1)
_RELAPSE_WITHIN = timedelta(days=7)
_NO_FIGURES = {
    "deviation_pct": None,
    "spread_ratio": None,
    "compared_blocks": 0,
    "failure_rate_pct": None,
}


def back_off(tries: int) -> timedelta:
    return min(FIRST_CALIBRATION_WAIT * (1 << min(tries, 10)), _LONGEST_WAIT)


@transaction.atomic
def quarantine(device: Device, diagnosis: Diagnosis, now: datetime) -> None:
    """Takes a phone out once its attempt ends. One that relapses waits longer each time."""
    relapsed = device.returned_at is not None and now - device.returned_at < _RELAPSE_WITHIN
    tries = device.calibration_tries if relapsed else 0
    # The diagnosis is void if the phone has been out and back since it was read.
    row = Device.objects.filter(pk=device.pk, quarantined_at=None, returned_at=device.returned_at)
    if row.update(
        quarantined_at=now,
        quarantine_reason=diagnosis.reason,
        last_fault=diagnosis.last_fault,
        ailment=diagnosis.ailment,
        health_warning="",
        calibration_tries=tries,
        next_calibration_at=now + back_off(tries),
    ):
        message = f"{device} is quarantined. {diagnosis.reason}"
        log_event(device, Kind.QUARANTINED, message, now, last_fault=diagnosis.last_fault)


@transaction.atomic
def suspect(device: Device, diagnosis: Diagnosis, now: datetime) -> None:
    """Says once what is wrong with a phone that stays in service."""
    warning = f"{diagnosis.reason} It stays in service. {diagnosis.doubt}"
    row = Device.objects.filter(pk=device.pk, quarantined_at=None, returned_at=device.returned_at)
    is_news = diagnosis.ailment != HealthProblem.HOT or not _host_is_known_hot(device)
    if row.filter(ailment="").update(ailment=diagnosis.ailment):
        message = f"{device} is {diagnosis.ailment}. {warning}"
        log_event(
            device, Kind.SUSPECTED, message, now, is_news=is_news, last_fault=diagnosis.last_fault
        )
    row.update(ailment=diagnosis.ailment, health_warning=warning, last_fault=diagnosis.last_fault)


def _host_is_known_hot(device: Device) -> bool:
    """Whether its room has had its one alert. The host's lock keeps out a second review."""
    Host.objects.select_for_update(no_key=True).get(pk=device.host_id)
    warned = Device.objects.filter(
        host=device.host_id, ailment=HealthProblem.HOT, quarantined_at=None
    )
    # Nothing clears the warning of a retired phone.
    return warned.exclude(duty=Device.Duty.RETIRED).exists()


def clear_suspicion(device: Device) -> None:
    row = Device.objects.filter(pk=device.pk, quarantined_at=None)
    row.update(ailment="", health_warning="", last_fault="")


@transaction.atomic
def lift_quarantine(device: Device, why: str, now: datetime, by: str = "") -> None:
    if Device.objects.filter(pk=device.pk, quarantined_at__isnull=False).update(
        quarantined_at=None,
        quarantine_reason="",
        last_fault="",
        ailment="",
        next_calibration_at=None,
        returned_at=now,
        **_NO_FIGURES,
    ):
        log_event(device, Kind.RETURNED, f"{device} is out of quarantine. {why}", now, by)
