"""The pages of the fleet and of one phone."""

from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from devices.fleet import ask_for_onboarding
from devices.models import Device, Host
from scheduler.aa_checks import false_alarms
from web.addresses import server_url
from web.pages.fleet.vitals import ranges_of
from web.pages.paging import page_of


def devices(request: HttpRequest) -> HttpResponse:
    phones = Prefetch("devices", Device.objects.order_by("serial"))
    hosts = Host.objects.order_by("name").prefetch_related(phones)
    context = {
        "page": page_of(request, hosts),
        "false_alarms": false_alarms(timezone.now()),
        "server_url": server_url(request),
        "live": True,
    }
    return render(request, "web/devices.html", context)


def device(request: HttpRequest, pk: int) -> HttpResponse:
    device = get_object_or_404(Device.objects.select_related("host"), pk=pk)
    attempts = device.attempts.select_related("job__project").order_by("-leased_at")
    context = {
        "device": device,
        "vitals": ranges_of([device.vitals] if device.vitals else []),
        "page": page_of(request, attempts),
        "live": True,
    }
    return render(request, "web/device.html", context)


@require_POST
def onboard(request: HttpRequest, pk: int) -> HttpResponse:
    ask_for_onboarding(get_object_or_404(Device, pk=pk), timezone.now())
    return redirect("device", pk)
