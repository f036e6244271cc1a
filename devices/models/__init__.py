"""The fleet, and the evidence of each phone's health."""

from devices.models.fleet import Device, FleetEvent, Host
from devices.models.health import AttemptSummary, Calibration, HealthSample

__all__ = ["AttemptSummary", "Calibration", "Device", "FleetEvent", "HealthSample", "Host"]
