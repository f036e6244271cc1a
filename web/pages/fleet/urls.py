"""The routes of the fleet's pages."""

from django.urls import path

from web.pages.fleet import devices, duties, overview, queue

urlpatterns = [
    path("devices/", overview.devices, name="devices"),
    path("devices/add/", overview.add_phone, name="add-phone"),
    path("devices/queue/", queue.queue, name="queue"),
    path("devices/<int:pk>/", devices.device, name="device"),
    path("devices/<int:pk>/onboard/", duties.onboard, name="onboard"),
    path("devices/<int:pk>/drain/", duties.drain, name="drain"),
    path("devices/<int:pk>/reserve/", duties.reserve, name="reserve"),
    path("devices/<int:pk>/release/", duties.release, name="release"),
    path("devices/<int:pk>/retire/", duties.retire, name="retire"),
    path("devices/<int:pk>/labels/", duties.label, name="label"),
]
