"""Reads how a phone's vitals and its deviation have gone, and charts them."""

from datetime import datetime, timedelta

from analysis.stats.phone_deviation import WorkTiming, phone_deviations
from devices.inventory.health_samples import samples_since
from devices.models import Device, Outing
from scheduler.health.attempt_summaries import COUNTS_FOR
from scheduler.health.diagnosis import HOT_C, LEVEL_PCT
from web.pages.fleet.charts import Chart, plot

_VITALS = (
    ("Temperature", "temperature_c", "°C", (HOT_C,)),
    ("CPU busy", "cpu_busy_pct", "%", ()),
    ("Battery", "battery_pct", "%", ()),
    ("Free memory", "memory_free_mb", "MB", ()),
    ("Free storage", "storage_free_mb", "MB", ()),
)
_SHORTEST_SPAN = timedelta(hours=2)
_OWN_OUTINGS, _POOL_OUTINGS = 60, 1500


def vitals_charts(device: Device, span: timedelta, now: datetime) -> list[Chart]:
    """Idle readings are the line, and those in tests are the dots."""
    fields = [field for _, field, _, _ in _VITALS]
    rows = list(samples_since(device, now - span).values("at", "busy", *fields))
    start = min([now - _SHORTEST_SPAN, *(row["at"] for row in rows[:1])])
    charts = []
    for label, field, unit, limits in _VITALS:
        idle, busy = (
            [(it["at"], it[field]) for it in rows if it["busy"] == wanted and it[field] is not None]
            for wanted in (False, True)
        )
        charts.append(plot(label, unit, (start, now), idle, busy, limits))
    return [chart for chart in charts if chart]


def deviation_chart(device: Device, now: datetime) -> Chart | None:
    """Charts each attempt against the pool, as the phone's own deviation is worked out."""
    recent = Outing.objects.filter(at__gte=now - COUNTS_FOR).order_by("-at")
    others = recent.filter(device__pool=device.pool).exclude(device=device)
    rows = [*recent.filter(device=device)[:_OWN_OUTINGS], *others[:_POOL_OUTINGS]]
    timings = [(it.device_id, [WorkTiming(*timing) for timing in it.paces]) for it in rows]
    found = phone_deviations(timings).get(device.pk)
    readings = [(rows[n].at, pct) for n, pct in found.attempt_pcts.items()] if found else []
    span = min([now - _SHORTEST_SPAN, *(at for at, _ in readings)]), now
    return plot("Deviation", "%", span, dots=readings, limits=(-LEVEL_PCT, LEVEL_PCT))
