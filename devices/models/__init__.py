"""The fleet, and the evidence of each phone's health."""

from devices.models.fleet import Device, FleetEvent, Host
from devices.models.health import Calibration, HealthSample, Outing

__all__ = ["Calibration", "Device", "FleetEvent", "HealthSample", "Host", "Outing"]
