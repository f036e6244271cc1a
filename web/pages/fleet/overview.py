"""The fleet at a glance, and the steps that add a phone to it."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from devices.models import Device, Host
from scheduler.health.diagnosis import HOT_C, LEVEL_PCT
from scheduler.jobs.derived.aa_checks import false_alarms
from web.http.links import server_url
from web.pages.fleet.filters import STATES, FleetFilter
from web.pages.fleet.forecast import waiting_count
from web.pages.fleet.problems import Survey, silent_hosts
from web.pages.fleet.visibility import sight_of
from web.pages.parts.pagination import paginate

HOSTS_A_PAGE = 10
_CONCERNS_A_PAGE = 6


@require_safe
def devices(request: HttpRequest) -> HttpResponse:
    if not Device.objects.exists():
        return add_phone(request)
    now = timezone.now()
    survey = Survey(sight_of(request), now)
    form = FleetFilter(request.GET)
    shown = form.narrow(survey.devices())
    hosts = Host.objects.order_by("name")
    if form.narrows:
        hosts = hosts.filter(pk__in=shown.values("host"))
    page = paginate(request, hosts, HOSTS_A_PAGE)
    phones = survey.read(list(shown.filter(host__in=page.items).order_by("serial")))
    concerns = paginate(request, survey.troubled(), _CONCERNS_A_PAGE, "concern_")
    context = {
        "totals": _totals(survey),
        "waiting": waiting_count(),
        "silent": paginate(request, silent_hosts(), _CONCERNS_A_PAGE, "silent_"),
        "concern_page": concerns,
        "concerns": survey.read(concerns.items),
        "form": form,
        "page": page,
        "racks": [(it, [p for p in phones if p.device.host_id == it.pk]) for it in page.items],
        "false_alarms": false_alarms(now),
        "hot_c": HOT_C,
        "level_pct": LEVEL_PCT,
        "live": True,
    }
    return render(request, "web/fleet/devices.html", context)


@require_safe
def add_phone(request: HttpRequest) -> HttpResponse:
    survey = Survey(sight_of(request), timezone.now())
    present = survey.devices().exclude(Q(state=Device.State.OFFLINE) | Q(duty=Device.Duty.RETIRED))
    new = present.filter(Q(onboarding_json__isnull=True) | Q(onboarding_json__pool=None))
    page = paginate(request, new.order_by("-id"), HOSTS_A_PAGE)
    context = {
        "host": Host.objects.filter(devices=None).order_by("-id").first(),
        "has_phones": Device.objects.exists(),
        "page": page,
        "phones": survey.read(page.items),
        "server_url": server_url(request),
        "live": True,
    }
    return render(request, "web/fleet/add_phone.html", context)


def _totals(survey: Survey) -> dict[str, int]:
    counted = ("attention", "ready", "busy", "offline", "drained", "reserved")
    phones = survey.devices().exclude(duty=Device.Duty.RETIRED)
    totals = phones.aggregate(
        phones=Count("id"),
        new=Count("id", filter=Q(onboarding_json__isnull=True) & ~STATES["offline"][1]),
        virtual_phones=Count("id", filter=Q(virtual=True)),
        **{name: Count("id", filter=STATES[name][1]) for name in counted},
    )
    return totals | {"hosts": Host.objects.count(), "silent": silent_hosts().count()}
