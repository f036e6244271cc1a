"""The files of /proc that describe the whole phone."""

from functools import partial
from typing import TYPE_CHECKING

from devices.virtual.system.cpu import TICK_NS, online_cpus
from devices.virtual.system.files import Attribute
from devices.virtual.system.process import SECOND_NS

if TYPE_CHECKING:
    from devices.virtual.system.android import Android

_BUSY_SHARE = 0.4  # An app keeps some of the cores busy, never all.
_PERF_SYSCTLS = {"perf_event_paranoid": "3", "perf_event_mlock_kb": "516"}


def mount_procfs(android: "Android") -> None:
    attributes = {
        "stat": Attribute(lambda: _stat(android)),
        "meminfo": Attribute(lambda: _meminfo(android)),
        "uptime": Attribute(lambda: _uptime(android)),
        "sys/kernel/random/boot_id": Attribute(lambda: android.boot_id),
        "sys/vm/drop_caches": Attribute(lambda: "", _drop_caches, mode=0o200),
    }
    sysctls = dict(_PERF_SYSCTLS)
    for name in sysctls:
        show, store = partial(sysctls.get, name), partial(sysctls.__setitem__, name)
        attributes[f"sys/kernel/{name}"] = Attribute(show, store)
    for name, attribute in attributes.items():
        android.files.mount(f"/proc/{name}", attribute)


def _stat(android: "Android") -> str:
    busy = int(android.busy_ns * _BUSY_SHARE) // TICK_NS
    ticks = [busy - busy // 4, 0, busy // 4, android.kernel.now_ns // TICK_NS - busy, *[0] * 6]
    cpus = online_cpus(android.clusters)
    total = " ".join(str(count * len(cpus)) for count in ticks)
    return "\n".join([f"cpu  {total}", *(f"cpu{it} {' '.join(map(str, ticks))}" for it in cpus)])


def _meminfo(android: "Android") -> str:
    total_kb = android.model.memory_kb
    available_kb = total_kb // 2 - 150_000 * len(android.app_processes())
    sizes_kb = {"MemTotal:": total_kb, "MemFree:": available_kb // 4, "MemAvailable:": available_kb}
    return "\n".join(f"{name:<16}{size:>8} kB" for name, size in sizes_kb.items())


def _uptime(android: "Android") -> str:
    now_ns = android.kernel.now_ns
    idle_ns = (now_ns - android.busy_ns * _BUSY_SHARE) * len(online_cpus(android.clusters))
    return f"{now_ns // TICK_NS / 100:.2f} {idle_ns / SECOND_NS:.2f}"


def _drop_caches(level: str) -> None:
    if level not in ("1", "2", "3"):
        raise ValueError(level)
