"""Reads a phone's heat, charge, load, memory and storage. Never while an iteration is timed."""

import re
from dataclasses import dataclass

from devices.android.phone import Phone
from devices.protocol.faults import LabFault
from devices.protocol.messages import Vitals

READ_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
_SCRIPTS = (
    READ_BOOT_ID,
    "cat /proc/uptime",
    "head -n 1 /proc/stat",
    "cat /proc/meminfo",
    "df -k /data",
    "dumpsys battery",
    "dumpsys thermalservice",
)
_BATTERY_AND_SKIN_SENSORS = ("2", "3")
# BatteryManager's BATTERY_HEALTH_ constants, in which 1 is unknown.
_BATTERY_HEALTH = {2: "good", 3: "overheat", 4: "dead", 5: "over voltage", 6: "failure", 7: "cold"}


@dataclass(frozen=True)
class Reading:
    vitals: Vitals
    boot_id: str
    thermal_status: int
    """Android's own scale: 0 none, 1 light, 2 moderate, 3 severe, and up."""
    cpu_ticks: tuple[int, int]
    """Busy and in all, since boot."""


def read_vitals(phone: Phone, previous: Reading | None = None) -> Reading:
    """With `previous`, the CPU load is the mean since then."""
    boot_id, uptime, stat, meminfo, df, battery, thermal = phone.outputs(_SCRIPTS)
    battery_pct, battery_c = parse_battery(battery)
    status, sensors_c = parse_thermal(thermal)
    try:
        ticks = _cpu_ticks(stat)
        vitals = Vitals(
            uptime_s=float(uptime.split()[0]),
            temperature_c=max([*sensors_c, *([battery_c] if battery_c else [])], default=None),
            battery_pct=battery_pct,
            battery_health=parse_battery_health(battery),
            cpu_busy_pct=_busy_pct(previous.cpu_ticks, ticks) if previous else None,
            memory_free_mb=int(meminfo.partition("MemAvailable:")[2].split()[0]) // 1024,
            # Counted from the right, since a long device name wraps the line.
            storage_free_mb=int(df.split()[-3]) // 1024,
        )
    except (ValueError, IndexError):
        raise LabFault(
            f"{phone.serial} gave health figures that cannot be read. "
            "Run `pacegate device doctor --conformance` on it."
        ) from None
    return Reading(vitals, boot_id, status, ticks)


def parse_battery(dump: str) -> tuple[int | None, float | None]:
    """The charge in percent and the temperature in °C."""
    if "UPDATES STOPPED" in dump:
        return None, None  # Somebody faked the values with `dumpsys battery set`.
    # Vendors append lines that repeat these keys, so the first of each wins.
    pairs = re.findall(r"^\s*(level|scale|temperature): (-?\d+)$", dump, re.MULTILINE)
    fields = {key: int(value) for key, value in reversed(pairs)}
    has_charge = "level" in fields and fields.get("scale", 0) > 0 and "present: false" not in dump
    charge_pct = 100 * fields["level"] // fields["scale"] if has_charge else None
    tenths = fields.get("temperature", 0)
    return charge_pct, tenths / 10 if tenths > 0 else None


def parse_battery_health(dump: str) -> str | None:
    code = re.search(r"^\s*health: (\d+)$", dump, re.MULTILINE)
    return _BATTERY_HEALTH.get(int(code[1])) if code and "UPDATES STOPPED" not in dump else None


def parse_thermal(dump: str) -> tuple[int, list[float]]:
    """The thermal status, and the skin and battery temperatures in °C."""
    status = re.search(r"Thermal Status: (\d+)", dump)
    # The cached values above this heading are stale, and an absent sensor reads 0.
    current = dump.partition("Current temperatures from HAL:")[2]
    sensors = re.findall(r"Temperature\{mValue=(\d+\.?\d*), mType=(\d+),", current)
    celsius = [float(value) for value, kind in sensors if kind in _BATTERY_AND_SKIN_SENSORS]
    return int(status[1]) if status else 0, [value for value in celsius if value > 0]


def _cpu_ticks(stat_line: str) -> tuple[int, int]:
    user, nice, system, idle, iowait, irq, softirq = map(int, stat_line.split()[1:8])
    busy = user + nice + system + irq + softirq
    return busy, busy + idle + iowait


def _busy_pct(earlier: tuple[int, int], later: tuple[int, int]) -> float | None:
    busy, total = later[0] - earlier[0], later[1] - earlier[1]
    return round(100 * busy / total, 1) if total > 0 else None
