"""With thermal control stopped, the agent is the thermostat. It also minds charge and storage."""

from collections.abc import Callable

from devices.agent.stability.safety import Safety
from devices.android.phone import Phone
from devices.android.vitals import Reading, read_vitals
from devices.protocol.faults import LabFault
from devices.protocol.messages import Vitals

ShowVitals = Callable[[Vitals], None]

_SEVERE_THERMAL_STATUS = 3
_COOLING_PAUSE_S = 15
_LONGEST_COOLING_S = 900
_MIN_STORAGE_MB = 1024


def shortage(vitals: Vitals, safety: Safety) -> str | None:
    """What a phone lacks for measuring, with the fix."""
    if vitals.battery_pct is not None and vitals.battery_pct < safety.min_battery_pct:
        return (
            f"Its battery is at {vitals.battery_pct}%, under {safety.min_battery_pct}%. "
            "Let it charge, on a powered hub if need be."
        )
    if vitals.storage_free_mb < _MIN_STORAGE_MB:
        return (
            f"It has {vitals.storage_free_mb} MB of free storage, under {_MIN_STORAGE_MB} MB. "
            "Remove apps or files from it."
        )
    return None


class Thermostat:
    def __init__(self, phone: Phone, safety: Safety, show: ShowVitals) -> None:
        self._show = show
        self._phone = phone
        self._safety = safety
        self._readings = [read_vitals(phone)]
        self.guards_heat = False
        """Until this is set, a hot phone is waited for. Afterwards it ends the attempt."""

    @property
    def history(self) -> tuple[Vitals, ...]:
        return tuple(reading.vitals for reading in self._readings)

    @property
    def can_read_temperature(self) -> bool:
        return self._readings[-1].vitals.temperature_c is not None

    def check(self) -> None:
        """Takes a reading, and ends the attempt if the phone is no longer fit to go on."""
        reading = read_vitals(self._phone, self._readings[-1])
        self._readings.append(reading)
        self._show(reading.vitals)
        if danger := self._danger(reading):
            raise LabFault(f"{self._phone.serial}: {danger}")

    def wait_until_cool(self) -> None:
        """Starts from the latest reading, so that a cool phone costs no extra call."""
        for _ in range(_LONGEST_COOLING_S // _COOLING_PAUSE_S):
            if (self._readings[-1].vitals.temperature_c or 0) <= self._safety.cool_to_c:
                return
            self._phone.sleep(_COOLING_PAUSE_S)
            self.check()
        raise LabFault(
            f"{self._phone.serial} did not cool to {self._safety.cool_to_c:g} °C in "
            f"{_LONGEST_COOLING_S // 60} minutes. Give it more air, or raise --cool-to."
        )

    def _danger(self, reading: Reading) -> str | None:
        celsius = reading.vitals.temperature_c
        if reading.boot_id != self._readings[0].boot_id:
            return "It rebooted."
        if self.guards_heat:
            if celsius is None and self._readings[-2].vitals.temperature_c is not None:
                return "Its temperature can no longer be read."
            if celsius is not None and celsius >= self._safety.abort_at_c:
                return f"It reached {celsius:.1f} °C. Give it more air, or lower clock_pct."
            if reading.thermal_status >= _SEVERE_THERMAL_STATUS:
                return "Android reports severe overheating. Give it more air."
        return shortage(reading.vitals, self._safety)
