"""A phone's own noise and speed: cold starts of Settings, which every phone has, held steady."""

import statistics
from contextlib import suppress
from dataclasses import dataclass

from devices.agent.measurement.starts import prepare_start
from devices.agent.stability.stabiliser import Stabiliser
from devices.android.apps import launch, packages
from devices.android.phone import Phone
from devices.protocol.faults import ConditionsChanged, LabFault

_PACKAGE = "com.android.settings"
_ACTIVITY = f"{_PACKAGE}.Settings"
_WARMUPS = 3
_STARTS = 10


@dataclass(frozen=True)
class CalibrationResult:
    median_ms: float
    cov: float


def calibrate(phone: Phone, stabiliser: Stabiliser) -> CalibrationResult:
    """Times the starts, and repeats them until they ran under conditions that the phone keeps."""
    while True:
        with suppress(ConditionsChanged):
            stabiliser.begin_block(is_sampled=True)
            times_ms = [_cold_start_ms(phone) for _ in range(_WARMUPS + _STARTS)][_WARMUPS:]
            phone.run(packages.force_stop(_PACKAGE))
            if stabiliser.end_block(is_sampled=True):
                break
    cov = statistics.stdev(times_ms) / statistics.mean(times_ms)
    return CalibrationResult(statistics.median(times_ms), cov)


def _cold_start_ms(phone: Phone) -> int:
    prepare_start(phone, _PACKAGE, "cold")
    intent = launch.intent(_PACKAGE, _ACTIVITY, None, {})
    started = launch.start(phone, intent, phone.adb.deadlines.command_s, "cold")
    if not started.total_ms:
        raise LabFault(f"Settings did not start on {phone.serial}: {started.output}")
    return started.total_ms
