"""Watches heat, charge and storage, and stands in for the phone's thermal control."""

from collections.abc import Callable

from devices.agent.stability.safety import Safety
from devices.android.phone import Phone
from devices.android.vitals import VitalsReading, read_vitals
from devices.protocol.faults import LabFault
from devices.protocol.messages import Vitals

ShowVitals = Callable[[Vitals], None]

_MODERATE_THERMAL_STATUS, _SEVERE_THERMAL_STATUS = 2, 3
_WARM_C = 35
"""Below this, a lowered clock limit is taken for the vendor's way of saving power."""
_COOLER_BY_C, _COOLEST_TARGET_C = 2, 33
_LEAST_COOLING_C_PER_MINUTE = 0.2
_COOLING_PAUSE_S = 15
_LONGEST_COOLING_S = 900
_MIN_STORAGE_MB = 1024


def shortage(reading: VitalsReading, safety: Safety) -> str | None:
    """Returns what a phone lacks for measuring, with the fix."""
    vitals = reading.vitals
    if vitals.battery_pct is not None and vitals.battery_pct < safety.min_battery_pct:
        return (
            f"Its battery is at {vitals.battery_pct}%, under {safety.min_battery_pct}%. "
            "Let it charge, on a powered hub if need be."
        )
    if reading.knows_storage and vitals.storage_free_mb < _MIN_STORAGE_MB:
        return (
            f"It has {vitals.storage_free_mb} MB of free storage, under {_MIN_STORAGE_MB} MB. "
            "Remove apps or files from it."
        )
    return None


class HealthMonitor:
    def __init__(self, phone: Phone, safety: Safety, show: ShowVitals) -> None:
        self._show = show
        self._phone = phone
        self._safety = safety
        self._readings = [read_vitals(phone)]
        self.guards_heat = False
        """Until this is set, a hot phone is waited for. Afterwards it ends the attempt."""
        self.clocks_are_pinned = self.replaces_thermal_control = False
        self._target_c = self._start_c = safety.cool_to_c
        self._usual_cap_khz = 0
        self._waits_out_throttling = True

    @property
    def history(self) -> tuple[Vitals, ...]:
        return tuple(reading.vitals for reading in self._readings)

    @property
    def can_read_temperature(self) -> bool:
        return self._readings[-1].vitals.temperature_c is not None

    @property
    def is_throttled(self) -> bool:
        """Whether heat held the CPUs back at the latest reading."""
        reading = self._readings[-1]
        # Samsung and Xiaomi lower the limits from daemons of their own, and tell Android nothing.
        is_capped = not self.clocks_are_pinned and reading.capped_khz > self._usual_cap_khz
        return (
            reading.thermal.cools_cpu
            or reading.thermal.status >= _MODERATE_THERMAL_STATUS
            or (is_capped and self._celsius >= _WARM_C)
        )

    @property
    def _celsius(self) -> float:
        return self._readings[-1].vitals.temperature_c or 0

    def check(self) -> None:
        """Takes a reading, and ends the attempt if the phone is no longer fit to go on."""
        reading = read_vitals(self._phone, self._readings[-1])
        self._readings.append(reading)
        if self._celsius < _WARM_C and not self.clocks_are_pinned:
            self._usual_cap_khz = reading.capped_khz
        self._show(reading.vitals)
        if danger := self._danger(reading):
            raise LabFault(f"{self._phone.serial}: {danger}")

    def start_cooler(self) -> None:
        """Has later blocks start below the last one's temperature, if heat has spoiled that."""
        if self.is_throttled or self._celsius >= _WARM_C:
            cooler_c = max(self._start_c - _COOLER_BY_C, _COOLEST_TARGET_C)
            self._target_c = min(self._target_c, cooler_c)

    def wait_until_cool(self) -> None:
        """Waits for the host's limit, and then for throttling to end while the phone still cools.

        Starts from the latest reading, so that a cool phone costs no extra call.
        """
        seen_c = [self._celsius]
        while self._celsius > self._target_c or (self._waits_out_throttling and self.is_throttled):
            is_overdue = len(seen_c) > _LONGEST_COOLING_S // _COOLING_PAUSE_S
            if self._celsius <= self._safety.cool_to_c and (is_overdue or _has_levelled(seen_c)):
                self._target_c = min(max(self._target_c, self._celsius + 1), self._safety.cool_to_c)
                self._waits_out_throttling = not self.is_throttled
                break
            if is_overdue:
                raise LabFault(
                    f"{self._phone.serial} did not cool to {self._safety.cool_to_c:g} °C in "
                    f"{_LONGEST_COOLING_S // 60} minutes. Give it more air, or raise --cool-to."
                )
            self._phone.sleep(_COOLING_PAUSE_S)
            self.check()
            seen_c.append(self._celsius)
        self._start_c = self._celsius

    def _danger(self, reading: VitalsReading) -> str | None:
        celsius = reading.vitals.temperature_c
        if reading.boot_id != self._readings[0].boot_id:
            return "It rebooted."
        if self.replaces_thermal_control and celsius is None:
            return "Its temperature can no longer be read."
        if self.guards_heat:
            if celsius is not None and celsius >= self._safety.abort_at_c:
                return f"It reached {celsius:.1f} °C. Give it more air, or lower clock_pct."
            if reading.thermal.status >= _SEVERE_THERMAL_STATUS:
                return "Android reports severe overheating. Give it more air."
        return shortage(reading, self._safety)


def _has_levelled(seen_c: list[float]) -> bool:
    minute = 60 // _COOLING_PAUSE_S
    return len(seen_c) > minute and seen_c[-1 - minute] - seen_c[-1] < _LEAST_COOLING_C_PER_MINUTE
