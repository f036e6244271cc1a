"""Keeps phones' vitals at a bounded rate, reads them back, and prunes them."""

from datetime import datetime, timedelta

from django.db.models import Model, QuerySet

from devices.models import AttemptSummary, Device, HealthSample
from devices.protocol.messages import Vitals

SAMPLE_EVERY = timedelta(minutes=5)
"""For a phone at rest, and apart from that for a phone at work."""
_PRUNED_AT_ONCE = 5000


def sample_if_due(device: Device, vitals: Vitals, now: datetime) -> dict[str, object]:
    """Stores the vitals if a sample is due, and returns the fields to change on the device."""
    busy = device.state == Device.State.BUSY
    field = "busy_sampled_at" if busy else "idle_sampled_at"
    last = getattr(device, field)
    if last is not None and now - last < SAMPLE_EVERY:
        return {}
    figures = vitals.model_dump(exclude={"uptime_s"}, exclude_none=True)
    device.samples.create(at=now, busy=busy, **figures)
    return {field: now}


def samples_since(device: Device, since: datetime) -> QuerySet[HealthSample]:
    return device.samples.filter(at__gte=since).order_by("at")


def samples_before(before: datetime) -> QuerySet[HealthSample]:
    return HealthSample.objects.filter(at__lt=before)


def prune_health_samples(before: datetime) -> int:
    """Deletes older samples and attempt summaries, and returns the number of samples deleted."""
    _delete_in_batches(AttemptSummary.objects.filter(at__lt=before))
    return _delete_in_batches(samples_before(before))


def _delete_in_batches(rows: QuerySet[Model]) -> int:
    """Deletes rows in batches, since one long delete would hold up every poll on SQLite."""
    total = 0
    while count := rows.filter(pk__in=rows.values("pk")[:_PRUNED_AT_ONCE]).delete()[0]:
        total += count
    return total
