"""The page of one phone."""

from datetime import timedelta

from django.db.models import Q
from django.db.models.fields.json import KT
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from devices.models import FleetEvent
from scheduler.health.diagnosis import HOT_C, LEVEL_PCT
from web.pages.fleet.device_charts import deviation_chart, vitals_charts
from web.pages.fleet.problems import Survey
from web.pages.fleet.visibility import listed, sight_of
from web.pages.parts.pagination import paginate

_ROWS_A_PAGE = 10
_SPANS = {"1": "24 hours", "7": "7 days", "14": "14 days"}


@require_safe
def device(request: HttpRequest, pk: int) -> HttpResponse:
    sight, now = sight_of(request), timezone.now()
    survey = Survey(sight, now)
    device = get_object_or_404(survey.devices(), pk=pk)
    days = asked if (asked := request.GET.get("days", "")) in _SPANS else "1"
    attempts = listed(device.attempts.filter(leased_at__isnull=False)).order_by("-leased_at")
    attempts = attempts.annotate(fault=KT("result_json__fault__message"))
    attempt_page = paginate(request, attempts, _ROWS_A_PAGE)
    events = FleetEvent.objects.filter(Q(device=device) | Q(device=None), host=device.host_id)
    event_page = paginate(request, events.order_by("-id"), _ROWS_A_PAGE, "event_")
    context = {
        "device": device,
        "phone": survey.read([device])[0],
        "spans": _SPANS,
        "days": days,
        "charts": vitals_charts(device, timedelta(days=int(days)), now),
        "deviation": deviation_chart(device, now),
        "attempt_page": attempt_page,
        "attempts": [sight.work(attempt) for attempt in attempt_page.items],
        "event_page": event_page,
        "events": [(it, it.kind.replace("_", " "), sight.message(it)) for it in event_page.items],
        "hot_c": HOT_C,
        "level_pct": LEVEL_PCT,
        # Weeks of samples are too many to read every two seconds.
        "live": days == "1",
    }
    return render(request, "web/fleet/device.html", context)
