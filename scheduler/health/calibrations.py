"""Orders the calibrations of quarantined phones, and returns those that pass."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet

from devices.inventory.fleet import ask_for_onboarding
from devices.models import Calibration, Device
from scheduler.dispatch.phones import ONLINE
from scheduler.events import Kind, log_event
from scheduler.health.quarantine import back_off, lift_quarantine
from scheduler.health.recovery import ENOUGH_PEERS, choose_reference, judge, needs_reference

_FRESH_FOR = timedelta(days=30)
"""Settings changes with each update of Android."""
ONBOARDING_TIMEOUT = timedelta(minutes=15)


def order_calibrations(now: datetime) -> None:
    due = Device.objects.filter(
        next_calibration_at__lte=now, duty=Device.Duty.IN_SERVICE, state__in=ONLINE
    )
    for device in list(due):
        tries = device.calibration_tries + 1
        is_ordered = due.filter(pk=device.pk).update(
            onboarding_asked_at=now,
            calibration_tries=tries,
            next_calibration_at=now + back_off(tries),
        )
        if is_ordered and needs_reference(device.ailment):
            _order_reference(device, now)


def drop_unanswered_onboardings(now: datetime) -> None:
    """Drops each order that its phone cannot or does not answer, since it holds up its jobs."""
    cannot = ~Q(state__in=ONLINE) | Q(onboarding_asked_at__lt=now - ONBOARDING_TIMEOUT)
    unanswered = Device.objects.filter(cannot, onboarding_asked_at__isnull=False)
    for device in list(unanswered.select_related("host")):
        if unanswered.filter(pk=device.pk).update(onboarding_asked_at=None):
            why = "It was not done in time." if device.state in ONLINE else f"It is {device.state}."
            message = f"The onboarding of {device} was dropped. {why} {device.problem}"
            log_event(device, Kind.CANCELLED, message.strip(), now)


def judge_calibrations(now: datetime) -> None:
    for calibration in Calibration.objects.filter(passed=None).select_related("device__host"):
        device = calibration.device
        peers = _latest_of_peers(device, now).filter(_same_clocks(calibration))
        own = device.calibrations.filter(_same_clocks(calibration), pool=device.pool, passed=True)
        reference = choose_reference(list(peers), own.order_by("at").last())
        is_lacking = reference is None and needs_reference(device.ailment)
        if is_lacking and calibration.median_ms and now - calibration.at < back_off(0):
            _order_reference(device, now)
            if _peers(device).exclude(onboarding_asked_at=None).exists():
                continue
        _record_finding(calibration, *judge(calibration, device.ailment, reference), now)


@transaction.atomic
def _record_finding(calibration: Calibration, passed: bool, finding: str, now: datetime) -> None:
    unjudged = Calibration.objects.filter(pk=calibration.pk, passed=None)
    if not unjudged.update(passed=passed, finding=finding):
        return
    device = calibration.device
    if passed:
        lift_quarantine(device, f"It passed its calibration. {finding}", now)
    elif device.quarantined_at == calibration.at:
        message = f"{device} is quarantined. {device.quarantine_reason}"
        log_event(device, Kind.QUARANTINED, message, now)
    elif device.quarantined_at:
        log_event(device, Kind.CALIBRATED, f"{device} failed its calibration. {finding}", now)


def _order_reference(device: Device, now: datetime) -> None:
    """Orders calibrations of its peers, since a phone takes jobs without ever having one."""
    calibrated = set(_latest_of_peers(device, now).values_list("device", flat=True))
    others = _peers(device).filter(state__in=ONLINE).exclude(pk__in=calibrated)
    untried = others.filter(Q(onboarded_at=None) | Q(onboarded_at__lt=now - back_off(0)))
    asked_first = untried.order_by(F("onboarding_asked_at").asc(nulls_last=True), "-state", "id")
    for peer in asked_first[: max(0, ENOUGH_PEERS - len(calibrated))]:
        if peer.onboarding_asked_at is None:
            ask_for_onboarding(peer, now)


def _peers(device: Device) -> QuerySet[Device]:
    healthy = Device.objects.filter(quarantined_at=None, ailment="", duty=Device.Duty.IN_SERVICE)
    return healthy.filter(pool=device.pool).exclude(pk=device.pk)


def _latest_of_peers(device: Device, now: datetime) -> QuerySet[Calibration]:
    sound = Calibration.objects.filter(
        device__in=_peers(device), pool=device.pool, passed=True, at__gte=now - _FRESH_FOR
    )
    latest = sound.values("device").annotate(latest=Max("id")).values("latest")
    return Calibration.objects.filter(pk__in=latest)


def _same_clocks(calibration: Calibration) -> Q:
    """Matches the same clocks, or the unstated ones of an agent of 0.1."""
    return Q(clocks__in=(calibration.clocks, "")) if calibration.clocks else Q()
