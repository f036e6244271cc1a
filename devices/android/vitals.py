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
    "cat /sys/devices/system/cpu/cpufreq/policy*/scaling_max_freq",
    "cat /sys/devices/system/cpu/cpufreq/policy*/cpuinfo_max_freq",
)
_BATTERY, _SKIN = "2", "3"
# Samsung's SDHMS names its sensors for their types, and numbers those one higher than Android.
_KINDS_BY_NAME = {"TYPE_BATTERY": _BATTERY, "TYPE_SKIN": _SKIN}
_SENSOR = r"Temperature\{mValue=(\d+\.?\d*), mType=(\d+), mName=(.*), mStatus=(\d+)"
_ACTIVE_CPU_COOLING = r"CoolingDevice\{mValue=[1-9]\d*, mType=2,"
_LEAST_OVERHEAT_C = 40
# BatteryManager's BATTERY_HEALTH_ constants, in which 1 is unknown.
_BATTERY_HEALTH = {2: "good", 3: "overheat", 4: "dead", 5: "over voltage", 6: "failure", 7: "cold"}


@dataclass(frozen=True)
class Thermal:
    status: int
    """The whole phone's, on Android's scale: 0 none, 1 light, 2 moderate, 3 severe, and up."""
    celsius: tuple[float, ...]
    """Of the skin and the battery."""
    cools_cpu: bool
    """Whether the thermal HAL holds a CPU back. A Tensor's does while the status is still 0."""


@dataclass(frozen=True)
class VitalsReading:
    vitals: Vitals
    boot_id: str
    thermal: Thermal
    cpu_ticks: tuple[int, int] | None
    """Busy and in all, since boot."""
    capped_khz: int
    """How far the clusters' upper limits, taken together, are below their top speeds."""
    knows_storage: bool
    """False if `df` could not be read. `vitals` then holds the last known figure, or 0."""


def read_vitals(phone: Phone, previous: VitalsReading | None = None) -> VitalsReading:
    """Reads the phone's vitals. With `previous`, the CPU load is the mean since then."""
    boot_id, uptime, stat, meminfo, df, battery, dump, limits, tops = phone.outputs(_SCRIPTS)
    battery_pct, battery_c = parse_battery(battery)
    thermal, ticks = parse_thermal(dump), parse_cpu_ticks(stat)
    memory_mb, storage_mb = parse_free_memory_mb(meminfo), parse_free_storage_mb(df)
    knows_storage = storage_mb is not None
    if previous is not None:
        memory_mb = previous.vitals.memory_free_mb if memory_mb is None else memory_mb
        storage_mb = storage_mb if knows_storage else previous.vitals.storage_free_mb
    try:
        vitals = Vitals(
            uptime_s=float(uptime.split()[0]),
            temperature_c=max(filter(None, [*thermal.celsius, battery_c]), default=None),
            battery_pct=battery_pct,
            battery_health=parse_battery_health(battery),
            cpu_busy_pct=_busy_pct(previous.cpu_ticks if previous else None, ticks),
            memory_free_mb=memory_mb or 0,
            storage_free_mb=storage_mb or 0,
        )
    except (ValueError, IndexError):
        raise LabFault(
            f"{phone.serial} gave health figures that cannot be read. "
            "Run `pacegate device doctor --conformance` on it."
        ) from None
    # Both reads leave out a cluster that is offline.
    capped_khz = _sum(tops) - _sum(limits) if len(limits.split()) == len(tops.split()) else 0
    return VitalsReading(vitals, boot_id, thermal, ticks, capped_khz, knows_storage)


def parse_free_memory_mb(meminfo: str) -> int | None:
    found = re.search(r"MemAvailable:\s*(\d+)", meminfo)
    return int(found[1]) // 1024 if found else None


def parse_free_storage_mb(df: str) -> int | None:
    # Counted from the right, since a long device name wraps the line.
    available_kb = "".join(df.split()[-3:-2])
    return int(available_kb) // 1024 if available_kb.isdecimal() else None


def parse_battery(dump: str) -> tuple[int | None, float | None]:
    """Returns the charge in percent and the temperature in °C."""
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
    health = _BATTERY_HEALTH.get(int(code[1])) if code and "UPDATES STOPPED" not in dump else None
    # A Pixel that holds its charge at 80%, after days on the cable, says "overheat" while cold.
    is_cool = (parse_battery(dump)[1] or _LEAST_OVERHEAT_C) < _LEAST_OVERHEAT_C
    return None if health == "overheat" and is_cool else health


def parse_thermal(dump: str) -> Thermal:
    # The cached values above this heading are stale, and an absent sensor reads 0.
    current = dump.partition("Current temperatures from HAL:")[2]
    sensors = [
        (value, _KINDS_BY_NAME.get(name) if name.startswith("TYPE_") else kind, status)
        for value, kind, name, status in re.findall(_SENSOR, current)
    ]
    celsius = [float(value) for value, kind, _ in sensors if kind in (_BATTERY, _SKIN)]
    if "IsStatusOverride: true" in dump:
        # `cmd thermalservice override-status` has faked it. Android derives it from the skin.
        statuses = [status for _, kind, status in sensors if kind == _SKIN]
    else:
        statuses = re.findall(r"Thermal Status: (\d+)", dump)
    return Thermal(
        status=max(map(int, statuses), default=0),
        celsius=tuple(value for value in celsius if value > 0),
        cools_cpu=re.search(_ACTIVE_CPU_COOLING, dump) is not None,
    )


def parse_cpu_ticks(stat_line: str) -> tuple[int, int] | None:
    ticks = [int(word) for word in stat_line.split()[1:8] if word.isdecimal()]
    if len(ticks) < 7:
        return None
    user, nice, system, idle, iowait, irq, softirq = ticks
    busy = user + nice + system + irq + softirq
    return busy, busy + idle + iowait


def _busy_pct(earlier: tuple[int, int] | None, later: tuple[int, int] | None) -> float | None:
    if earlier is None or later is None:
        return None
    busy, total = later[0] - earlier[0], later[1] - earlier[1]
    # A core that goes offline can take its idle ticks out of the sum.
    return round(100 * busy / total, 1) if 0 <= busy <= total > 0 else None


def _sum(numbers: str) -> int:
    return sum(int(word) for word in numbers.split() if word.isdecimal())
