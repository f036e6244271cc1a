"""What a lab admin does to a phone from its page. Each is audited."""

from collections.abc import Callable
from functools import wraps

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst

from analysis.errors import BadInput
from devices.models import Device
from scheduler.health import admin_actions
from scheduler.models import Attempt
from web.accounts.roles import require_lab_admin
from web.administration.audit import audit
from web.pages.parts.actions import post_action, reason_in


def _device_action(act: Callable[[HttpRequest, Device], str]) -> Callable[..., HttpResponse]:
    """Makes an audited view for lab admins of `act`, which returns a sentence on what it did."""

    @post_action
    @wraps(act)
    def view(request: HttpRequest, pk: int) -> str:
        require_lab_admin(request)
        done = act(request, get_object_or_404(Device.objects.select_related("host"), pk=pk))
        audit(request.user, done)
        messages.success(request, f"{capfirst(done).rstrip('.')}.")
        return reverse("device", args=[pk])

    return view


@_device_action
def onboard(request: HttpRequest, device: Device) -> str:
    return admin_actions.calibrate(device, timezone.now())


@_device_action
def drain(request: HttpRequest, device: Device) -> str:
    return admin_actions.drain(device, str(request.user), timezone.now(), reason_in(request))


@_device_action
def reserve(request: HttpRequest, device: Device) -> str:
    return admin_actions.reserve(device, str(request.user), timezone.now(), reason_in(request))


@_device_action
def retire(request: HttpRequest, device: Device) -> str:
    return admin_actions.retire(device, str(request.user), timezone.now(), reason_in(request))


@_device_action
def cancel_onboarding(request: HttpRequest, device: Device) -> str:
    return admin_actions.cancel_calibration(device, str(request.user), timezone.now())


@_device_action
def return_to_service(request: HttpRequest, device: Device) -> str:
    return admin_actions.return_to_service(device, str(request.user), timezone.now())


@_device_action
def release(request: HttpRequest, device: Device) -> str:
    leased = device.attempts.filter(state=Attempt.State.LEASED).first()
    if leased and request.POST.get("job") != str(leased.job_id):
        raise BadInput(f"{device} has begun another job since that page was shown.")
    return admin_actions.stop_attempt(device, str(request.user), timezone.now())


@_device_action
def lift_quarantine(request: HttpRequest, device: Device) -> str:
    return admin_actions.end_quarantine(device, str(request.user), timezone.now())


@_device_action
def label(request: HttpRequest, device: Device) -> str:
    added = request.POST.get("add", "").replace(",", " ").split()
    removed = request.POST.getlist("remove")
    if not added and not removed:
        raise BadInput("Type a label to add, such as rack-2.")
    return admin_actions.label(device, str(request.user), timezone.now(), added, removed)
