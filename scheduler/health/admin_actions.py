"""What an admin decides about a phone. Each returns what was done, for the caller to audit."""

from collections.abc import Iterable
from datetime import datetime

from django.db import transaction

from analysis.errors import BadInput
from devices.inventory.fleet import ask_for_onboarding
from devices.inventory.labels import checked_labels
from devices.models import Device
from scheduler.dispatch.leases import revoke_lease
from scheduler.events import Kind, log_event
from scheduler.health import quarantine

Duty = Device.Duty

_LONGEST_REASON = 500
_KINDS = {
    Duty.DRAINED: Kind.DRAINED,
    Duty.RESERVED: Kind.RESERVED,
    Duty.IN_SERVICE: Kind.RELEASED,
    Duty.RETIRED: Kind.RETIRED,
}


def device_named(name: str) -> Device:
    """Finds a phone by `host/serial`, or by its serial if only one host has that."""
    host, _, serial = name.partition("/")
    devices = Device.objects.select_related("host").order_by("id")
    found = list(devices.filter(serial=name) | devices.filter(host__name=host, serial=serial))
    if not found:
        raise BadInput(f"The server knows no phone {name}. `pacegate device fleet` lists them.")
    if len(found) > 1:
        raise BadInput(f"Several phones are {name}. Name one of {', '.join(map(str, found))}.")
    return found[0]


def drain(device: Device, by: str, now: datetime, reason: str = "") -> str:
    """Lets it finish its attempt, and gives it no other."""
    return _assign(device, Duty.DRAINED, by, now, reason)


def reserve(device: Device, by: str, now: datetime, reason: str) -> str:
    """Lets it finish its attempt, and then gives it only jobs that name its serial."""
    if not reason.strip():
        raise BadInput("Say why the phone is reserved, so that others know when to ask for it.")
    return _assign(device, Duty.RESERVED, by, now, reason)


def retire(device: Device, by: str, now: datetime, reason: str = "") -> str:
    """Takes it out for good, and gives its attempt to another phone. Its history stays."""
    done = _assign(device, Duty.RETIRED, by, now, reason)
    revoke_lease(device, f"{by} retired {device}.", now)
    return done


def release(
    device: Device,
    by: str,
    now: datetime,
    *,
    lift_quarantine: bool = False,
    keep_attempt: bool = False,
) -> str:
    """Puts it back in service, and frees it from its attempt, which is queued again."""
    done = _assign(device, Duty.IN_SERVICE, by, now, "")
    if not keep_attempt:
        revoke_lease(device, f"{by} released {device}.", now)
    if lift_quarantine and device.quarantined_at:
        quarantine.lift_quarantine(device, f"{by} lifted it.", now, by)
        device.refresh_from_db()
        return f"{done} and lifted its quarantine"
    return done


def calibrate(device: Device, now: datetime) -> str:
    """Has it calibrated once it is free. A quarantined phone that passes goes back to work."""
    if device.state == Device.State.OFFLINE:
        raise BadInput(f"{device} is offline. Plug it in, and check that its host's agent runs.")
    ask_for_onboarding(device, now)
    return f"asked for a calibration of {device}"


@transaction.atomic
def label(
    device: Device, by: str, now: datetime, add: Iterable[str] = (), remove: Iterable[str] = ()
) -> str:
    added, removed = checked_labels(add), set(remove)
    current = Device.objects.select_for_update().get(pk=device.pk)
    if unknown := removed - set(current.labels):
        raise BadInput(f"{device} has no label {min(unknown)!r}.")
    if agents := removed & set(current.agent_labels):
        raise BadInput(
            f"{device} has the label {min(agents)} from its agent. "
            f"Start `pacegate agent` on {device.host} without that --label."
        )
    device.labels = sorted(set(current.labels) - removed | set(added))
    device.save(update_fields=["labels"])
    done = f"set the labels of {device} to {', '.join(device.labels) or 'none'}"
    log_event(device, Kind.LABELLED, f"{by} {done}", now, by)
    return done


@transaction.atomic
def _assign(device: Device, duty: Duty, by: str, now: datetime, reason: str) -> str:
    reason = " ".join(reason.split())
    if len(reason) > _LONGEST_REASON or not reason.isprintable():
        raise BadInput(f"Give the reason as plain text, in at most {_LONGEST_REASON} characters.")
    if not (0 < len(by) <= 150 and by.isprintable()):
        raise BadInput("Give the name of who decides as plain text, in 1 to 150 characters.")
    device.duty, device.duty_by, device.duty_reason, device.duty_at = duty, by, reason, now
    device.save(update_fields=["duty", "duty_by", "duty_reason", "duty_at"])
    done = f"{_KINDS[duty].value} {device}{f': {reason}' if reason else ''}"
    log_event(device, _KINDS[duty], f"{by} {done}", now, by)
    return done
