"""Reads how a phone's vitals and its deviation have gone, and charts them."""

import math
from collections import defaultdict
from datetime import datetime, timedelta
from statistics import median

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
    """Each attempt, against the median of the pool's other phones on the same work."""
    recent = Outing.objects.filter(at__gte=now - COUNTS_FOR).order_by("-at")
    own = list(recent.filter(device=device).values_list("at", "paces")[:_OWN_OUTINGS])
    others = recent.filter(device__pool=device.pool).exclude(device=device)
    levels = defaultdict(list)
    for paces in others.values_list("paces", flat=True)[:_POOL_OUTINGS]:
        for work, level, *_ in paces:
            levels[work].append(level)
    readings = []
    for at, paces in own:
        if gaps := [level - median(levels[work]) for work, level, *_ in paces if work in levels]:
            readings.append((at, 100 * math.expm1(median(gaps))))
    span = min([now - _SHORTEST_SPAN, *(at for at, _ in readings)]), now
    return plot("Deviation", "%", span, dots=readings, limits=(-LEVEL_PCT, LEVEL_PCT))
