"""Everything about a phone that a session must restore."""

import hashlib

from devices.virtual.system.android import Android
from devices.virtual.system.files import SHARED_STORAGE, Attribute, File, Inode
from devices.virtual.system.properties import DROP_CACHES

_WATCHED_FOLDERS = (
    "/sys",
    "/proc/sys/kernel",
    "/data/local/tmp",
    "/data/misc/perfetto-traces",
    "/data/app",
    "/data/data/com.termux/files/home",
    SHARED_STORAGE,
)


def take_snapshot(android: Android) -> dict[str, str]:
    """Returns the state as a flat dict, so that a failed comparison names what differs."""
    state = {"fixed performance mode": str(android.fixed_performance)}
    for folder in _WATCHED_FOLDERS:
        state |= {path: it for path, node in android.files.walk(folder) if (it := _describe(node))}
    for name, value in android.properties.values.items():
        if value and not name.startswith("ro.") and name != DROP_CACHES:
            state[f"property {name}"] = value
    state["atrace running"] = str(android.atrace is not None)
    state["clipboard"] = android.screen.clipboard or ""
    state["power HAL active"] = str(android.properties.power_hal_active)
    for namespace, table in android.settings.items():
        state |= {f"setting {namespace} {key}": value for key, value in table.items()}
    for program, firewall in android.network.firewalls.items():
        for chain, rules in firewall.chains.items():
            state[f"{program} {chain}"] = str([(it.target, it.uid, it.interface) for it in rules])
    state |= {f"package {name}": "installed" for name in android.packages.uids()}
    state |= {f"process {' '.join(it.argv)}": "running" for it in android.kernel.processes}
    for port, reverse in android.network.reverses.items():
        address = "0.0.0.0" if reverse.on_every_interface else "127.0.0.1"
        state[f"reverse {address}:{port}"] = str(reverse.host_port)
    return state


def _describe(node: Inode) -> str | None:
    if isinstance(node, Attribute):
        return str(node.show()) if node.store else None
    return hashlib.sha256(node.content).hexdigest() if isinstance(node, File) else "folder"
