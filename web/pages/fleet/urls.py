"""The routes of the fleet's pages."""

from django.urls import path

from web.pages.fleet import actions, devices, onboarding, overview, queue

urlpatterns = [
    path("devices/", overview.devices, name="devices"),
    path("devices/add/", onboarding.add_phone, name="add-phone"),
    path("devices/queue/", queue.queue, name="queue"),
    path("devices/<int:pk>/", devices.device, name="device"),
    path("devices/<int:pk>/onboard/", actions.onboard, name="onboard"),
    path("devices/<int:pk>/onboard/cancel/", actions.cancel_onboarding, name="cancel-onboarding"),
    path("devices/<int:pk>/return/", actions.return_to_service, name="return-to-service"),
    path("devices/<int:pk>/lift/", actions.lift_quarantine, name="lift-quarantine"),
    path("devices/<int:pk>/drain/", actions.drain, name="drain"),
    path("devices/<int:pk>/reserve/", actions.reserve, name="reserve"),
    path("devices/<int:pk>/release/", actions.release, name="release"),
    path("devices/<int:pk>/retire/", actions.retire, name="retire"),
    path("devices/<int:pk>/labels/", actions.label, name="label"),
]
