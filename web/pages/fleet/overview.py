"""The fleet at a glance."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from devices.models import Device, Host
from scheduler.dispatch.queue import queue_length
from scheduler.health.diagnosis import HOT_C, LEVEL_PCT
from scheduler.jobs.derived.aa_checks import false_alarms
from web.pages.fleet.filters import NOT_ONBOARDED, STATES, FleetFilter
from web.pages.fleet.issues import FleetStatus, silent_hosts
from web.pages.fleet.onboarding import add_phone
from web.pages.fleet.visibility import fleet_access
from web.pages.parts.pagination import paginate

HOSTS_A_PAGE = 10
_ISSUES_A_PAGE = 6


@require_safe
def devices(request: HttpRequest) -> HttpResponse:
    if not Device.objects.exists():
        return add_phone(request)
    now = timezone.now()
    status = FleetStatus(fleet_access(request), now)
    form = FleetFilter(request.GET)
    shown = form.narrow(status.devices())
    hosts = Host.objects.order_by("name")
    if form.narrows:
        hosts = hosts.filter(pk__in=shown.values("host"))
    page = paginate(request, hosts, HOSTS_A_PAGE)
    phones = status.read(list(shown.filter(host__in=page.items).order_by("serial")))
    issues = paginate(request, status.with_issues(), _ISSUES_A_PAGE, "issue_")
    context = {
        "totals": _totals(status),
        "waiting": queue_length(),
        "silent": paginate(request, silent_hosts(), _ISSUES_A_PAGE, "silent_"),
        "issue_page": issues,
        "issues": status.read(issues.items),
        "form": form,
        "page": page,
        "phones_by_host": [
            (it, [p for p in phones if p.device.host_id == it.pk]) for it in page.items
        ],
        "false_alarms": false_alarms(now),
        "hot_c": HOT_C,
        "level_pct": LEVEL_PCT,
        "live": True,
    }
    return render(request, "web/fleet/devices.html", context)


def _totals(status: FleetStatus) -> dict[str, int]:
    counted = ("attention", "ready", "busy", "offline", "drained", "reserved")
    phones = status.devices().exclude(duty=Device.Duty.RETIRED)
    totals = phones.aggregate(
        phones=Count("id"),
        new=Count("id", filter=NOT_ONBOARDED),
        virtual_phones=Count("id", filter=Q(virtual=True)),
        **{name: Count("id", filter=STATES[name][1]) for name in counted},
    )
    return totals | {"hosts": Host.objects.count(), "silent": silent_hosts().count()}
