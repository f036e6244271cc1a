"""Writes the fleet's log."""

from datetime import datetime

from devices.models import Device, FleetEvent, Host

Kind = FleetEvent.Kind

_NEED_A_HAND = (Kind.QUARANTINED, Kind.SUSPECTED, Kind.STUCK, Kind.MISSING, Kind.HOST_SILENT)


def log_event(
    subject: Device | Host,
    kind: Kind,
    message: str,
    now: datetime,
    by: str = "",
    *,
    is_news: bool = True,
    last_fault: str = "",
) -> None:
    """It is not news if another event has told the admins of the same trouble."""
    FleetEvent.objects.create(
        host_id=subject.host_id if isinstance(subject, Device) else subject.pk,
        device=subject if isinstance(subject, Device) else None,
        kind=kind,
        message=message,
        last_fault=last_fault,
        needs_a_hand=is_news and kind in _NEED_A_HAND,
        by=by,
        at=now,
    )
