"""The page of one phone, with charts of its vitals and of its deviation from its pool."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.db.models.fields.json import KT
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from analysis.stats.phone_deviation import WorkTiming, phone_deviations
from devices.inventory.health_samples import samples_since
from devices.models import AttemptSummary, Device, FleetEvent
from scheduler.health.attempt_summaries import COUNTS_FOR
from scheduler.health.diagnosis import HOT_C, LEVEL_PCT
from web.pages.fleet.charts import Chart, plot
from web.pages.fleet.issues import FleetStatus
from web.pages.fleet.onboarding import onboarding_outcome
from web.pages.fleet.visibility import fleet_access, for_list
from web.pages.parts.pagination import paginate

_VITALS = (
    ("Temperature", "temperature_c", "°C", (HOT_C,)),
    ("CPU busy", "cpu_busy_pct", "%", ()),
    ("Battery", "battery_pct", "%", ()),
    ("Free memory", "memory_free_mb", "MB", ()),
    ("Free storage", "storage_free_mb", "MB", ()),
)
_SHORTEST_SPAN = timedelta(hours=2)
_OWN_ATTEMPTS, _POOL_ATTEMPTS = 60, 1500
_ROWS_A_PAGE = 10
_SPANS = {"1": "24 hours", "7": "7 days", "14": "14 days"}


@require_safe
def device(request: HttpRequest, pk: int) -> HttpResponse:
    access, now = fleet_access(request), timezone.now()
    status = FleetStatus(access, now)
    device = get_object_or_404(status.devices(), pk=pk)
    days = asked if (asked := request.GET.get("days", "")) in _SPANS else "1"
    attempts = for_list(device.attempts.filter(leased_at__isnull=False)).order_by("-leased_at")
    attempts = attempts.annotate(fault=KT("result_json__fault__message"))
    attempt_page = paginate(request, attempts, _ROWS_A_PAGE)
    events = FleetEvent.objects.filter(Q(device=device) | Q(device=None), host=device.host_id)
    event_page = paginate(request, events.order_by("-id"), _ROWS_A_PAGE, "event_")
    context = {
        "device": device,
        "phone": status.read([device])[0],
        "outcome": onboarding_outcome(device),
        "spans": _SPANS,
        "days": days,
        "charts": vitals_charts(device, timedelta(days=int(days)), now),
        "deviation": deviation_chart(device, now),
        "attempt_page": attempt_page,
        "attempts": [access.work(attempt) for attempt in attempt_page.items],
        "event_page": event_page,
        "events": [(it, it.kind.replace("_", " "), access.message(it)) for it in event_page.items],
        "hot_c": HOT_C,
        "level_pct": LEVEL_PCT,
        # Weeks of samples are too many to read every two seconds.
        "live": days == "1",
    }
    return render(request, "web/fleet/device.html", context)


def vitals_charts(device: Device, span: timedelta, now: datetime) -> list[Chart]:
    """Charts each vital sign, with idle readings as a line and those in tests as dots."""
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
    recent = AttemptSummary.objects.filter(at__gte=now - COUNTS_FOR).order_by("-at")
    others = recent.filter(device__pool=device.pool).exclude(device=device)
    rows = [*recent.filter(device=device)[:_OWN_ATTEMPTS], *others[:_POOL_ATTEMPTS]]
    timings = [(it.device_id, [WorkTiming(*timing) for timing in it.paces]) for it in rows]
    found = phone_deviations(timings).get(device.pk)
    readings = [(rows[n].at, pct) for n, pct in found.attempt_pcts.items()] if found else []
    span = min([now - _SHORTEST_SPAN, *(at for at, _ in readings)]), now
    return plot("Deviation", "%", span, dots=readings, limits=(-LEVEL_PCT, LEVEL_PCT))
