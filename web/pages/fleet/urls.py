"""The routes of the fleet's pages."""

from django.urls import path

from web.pages.fleet import devices

urlpatterns = [
    path("devices/", devices.devices, name="devices"),
    path("devices/<int:pk>/", devices.device, name="device"),
    path("devices/<int:pk>/onboard/", devices.onboard, name="onboard"),
]
