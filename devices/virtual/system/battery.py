"""Charge and heat. The rates are plausible guesses, not measurements of a phone."""

import errno
import math

from devices.virtual.system.files import Attribute, FileSystem

ROOM_C = 27.0
_HEAT_TIME_CONSTANT_S = 300
_CHARGE_PCT_PER_S = 1 / 60
_DRAIN_PCT_PER_S = 1 / 600
_STATUS_THRESHOLDS_C = (39, 43, 45, 47, 52, 55)
_SUPPLY_FOLDER = "/sys/class/power_supply/battery"


class Battery:
    def __init__(self) -> None:
        self.level_pct = 90.0
        self.ambient_c = self.skin_c = ROOM_C
        self.has_sensors = True
        self.reset_charge_limits()

    def reset_charge_limits(self) -> None:
        self.start_pct, self.stop_pct = 0, 100

    @property
    def temperature_c(self) -> float:
        return self.skin_c - 1

    @property
    def thermal_status(self) -> int:
        return sum(self.skin_c >= threshold for threshold in _STATUS_THRESHOLDS_C)

    def pass_time(self, duration_s: float, heating_c: float) -> None:
        """Charges the battery, and moves its heat towards `heating_c` above the room."""
        settled_c = self.ambient_c + heating_c
        self.skin_c += (settled_c - self.skin_c) * -math.expm1(-duration_s / _HEAT_TIME_CONSTANT_S)
        if self.level_pct > self.stop_pct:
            self.level_pct = max(self.stop_pct, self.level_pct - _DRAIN_PCT_PER_S * duration_s)
        elif not heating_c:  # A busy phone uses all that a USB port gives.
            self.level_pct = min(self.stop_pct, self.level_pct + _CHARGE_PCT_PER_S * duration_s)

    def mount(self, files: FileSystem, charger_folder: str) -> None:
        files.mount(f"{_SUPPLY_FOLDER}/capacity", Attribute(lambda: int(self.level_pct)))
        files.mount(f"{_SUPPLY_FOLDER}/temp", Attribute(self._read_sensor))
        start = Attribute(lambda: self.start_pct, self._set_start, mode=0o660)
        stop = Attribute(lambda: self.stop_pct, self._set_stop, mode=0o660)
        files.mount(f"{charger_folder}/charge_start_level", start)
        files.mount(f"{charger_folder}/charge_stop_level", stop)

    def _read_sensor(self) -> int:
        if not self.has_sensors:
            raise OSError(errno.ENODATA, "No data available", f"{_SUPPLY_FOLDER}/temp")
        return round(self.temperature_c * 10)

    def _set_start(self, text: str) -> None:
        if not 0 <= int(text) < self.stop_pct:
            raise ValueError("Charging must start below the level at which it stops.")
        self.start_pct = int(text)

    def _set_stop(self, text: str) -> None:
        if not self.start_pct < int(text) <= 100:
            raise ValueError("Charging must stop above the level at which it starts.")
        self.stop_pct = int(text)
