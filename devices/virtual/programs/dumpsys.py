"""`dumpsys`. Each dump holds the lines that tools read, in Android's own layout."""

from collections.abc import Callable

from devices.virtual.system import art
from devices.virtual.system.android import BOOT_EPOCH_S, Android
from devices.virtual.system.app_surroundings import PhoneEnvironment
from devices.virtual.system.network import CALL_BYTES
from devices.virtual.system.packages import Package
from devices.virtual.system.process import Exit, Process
from devices.virtual.system.screen import VSYNC_NS

_WIFI = "{type=1, ratType=COMBINED, metered=false, defaultNetwork=true, subId=-1}"


def dumpsys(process: Process) -> str:
    service, *words = process.arguments or [""]
    if service not in _DUMPS:
        raise Exit(f"Can't find service: {service}", 0)
    return "".join(f"{line}\n" for line in _DUMPS[service](process.android, words))


def _without_arguments(
    dump: Callable[[Android], list[str]],
) -> Callable[[Android, list[str]], list[str]]:
    def checked(android: Android, words: list[str]) -> list[str]:
        if words:
            raise _unknown(words)
        return dump(android)

    return checked


def _unknown(words: list[str]) -> Exit:
    return Exit(f"Unknown argument: {' '.join(words)}; use -h for help")


def _battery(android: Android) -> list[str]:
    battery = android.battery
    fields = {
        "AC powered": "false",
        "USB powered": "true",
        "Wireless powered": "false",
        "status": 2 if battery.level_pct < battery.stop_pct else 4,
        "health": 3 if battery.has_sensors and battery.temperature_c >= 55 else 2,
        "present": "true",
        "level": int(battery.level_pct),
        "scale": 100,
        "voltage": 3500 + round(9 * battery.level_pct),
        "temperature": round(10 * battery.temperature_c) if battery.has_sensors else 0,
        "technology": "Li-ion",
    }
    return ["Current Battery Service state:", *(f"  {key}: {it}" for key, it in fields.items())]


def _thermal(android: Android) -> list[str]:
    battery = android.battery
    if not battery.has_sensors:
        return ["Thermal Status: 0", "Cached temperatures:", "HAL Ready: false"]
    status = battery.thermal_status

    def sensor(celsius: float, kind: int, name: str, status: int = 0) -> str:
        return (
            f"\tTemperature{{mValue={celsius:.1f}, mType={kind}, mName={name}, mStatus={status}}}"
        )

    return [
        "IsStatusOverride: false",
        f"Thermal Status: {status}",
        "Cached temperatures:",
        sensor(39.5, 3, "VIRTUAL-SKIN", 1),  # Stale, as on a real phone.
        "HAL Ready: true",
        "Current temperatures from HAL:",
        sensor(battery.skin_c + 9, 0, "BIG"),
        sensor(battery.temperature_c, 2, "battery"),
        sensor(battery.skin_c, 3, "VIRTUAL-SKIN", status),
        sensor(0, 4, "usb_port"),
        "Current cooling devices from HAL:",
        *(
            f"\tCoolingDevice{{mValue={it.cooling_state}, mType=2, mName=thermal-cpufreq-{number}}}"
            for number, it in enumerate(android.clusters)
        ),
    ]


def _power(android: Android) -> list[str]:
    wakefulness = "Awake" if android.screen.awake else "Asleep"
    return ["POWER MANAGER (dumpsys power)", "", f"  mWakefulness={wakefulness}"]


def _trust(android: Android) -> list[str]:
    locked = int(bool(android.screen.pin) and android.screen.keyguard_showing)
    return [
        "Trust manager state:",
        ' User "Owner" (id=0, flags=0x4c13) (current): trustState=UNTRUSTED, trustManaged=0, '
        f"deviceLocked={locked}, isActiveUnlockRunning=0, strongAuthRequired=0x0",
    ]


def _lock_settings(android: Android) -> list[str]:
    kind = "PIN" if android.screen.pin else "NONE"
    return ["Current lock settings service state:", "  User 0", f"    CredentialType: {kind}"]


def _input_method(android: Android) -> list[str]:
    shown = str(android.screen.keyboard_showing).lower()
    return ["Current Input Method Manager state:", f"  mShowForced=false mInputShown={shown}"]


def _surface_flinger(android: Android, words: list[str]) -> list[str]:
    if words != ["--latency"]:
        raise _unknown(words)
    return [str(VSYNC_NS)]


def _connectivity(android: Android) -> list[str]:
    return [f"Active default network: {100 if android.is_online else 'none'}"]


def _dropbox(android: Android, words: list[str]) -> list[str]:
    """Dumps the drop box, which here holds only ANRs."""
    tags = [word for word in words if word != "--print"]
    anrs = [it.message.split()[2] for it in android.log if it.message.startswith("ANR in ")]
    lines = [f"Drop box contents: {len(anrs)} entries", f"Searching for: {' '.join(tags)}", ""]
    if not anrs or tags != ["data_app_anr"]:
        return [*lines, "(No entries found.)"]
    for package in anrs:
        lines += ["=" * 40, "2026-01-01 00:00:00 data_app_anr (text, 96 bytes)"]
        lines += [f"Process: {package}", "", '"main" prio=5 tid=1 Sleeping', ""]
    return lines


def _meminfo(android: Android, words: list[str]) -> list[str]:
    if len(words) != 1:
        raise _unknown(words)
    process = android.app_processes().get(words[0])
    if process is None or words[0] not in android.packages.installed:
        return [f"No process found for: {words[0]}"]
    package = android.packages.installed[words[0]]
    pss_kb, heap_kb = package.app.memory(PhoneEnvironment(android, process.pid, package, package))
    return [
        "Applications Memory Usage (in Kilobytes):",
        "",
        f"** MEMINFO in pid {process.pid} [{package.name}] **",
        "",
        " App Summary",
        "                       Pss(KB)                        Rss(KB)",
        "                        ------                         ------",
        f"           Java Heap: {heap_kb:8}                       {2 * heap_kb:8}",
        "",
        f"           TOTAL PSS: {pss_kb:8}            TOTAL RSS: {2 * pss_kb:8}",
    ]


def _package(android: Android, words: list[str]) -> list[str]:
    installed = android.packages.installed
    if words == ["dexopt"]:
        lines = (line for it in installed.values() for line in _dexopt(android, it))
        return ["Dexopt state:", *lines]
    if len(words) != 1:
        raise _unknown(words)
    package = installed.get(words[0])
    if package is None:
        return [f"Unable to find package: {words[0]}"]
    apk = package.app.apk
    return [
        "Packages:",
        f"  Package [{package.name}] ({package.uid:07x}):",
        f"    {'appId' if android.model.sdk >= 34 else 'userId'}={package.uid}",
        f"    versionCode={apk.version_code or 0} minSdk={apk.min_sdk}",
        f"    flags=[ {'DEBUGGABLE ' * apk.debuggable}HAS_CODE ALLOW_CLEAR_USER_DATA ]",
        "",
        "Dexopt state:",
        *_dexopt(android, package),
    ]


def _dexopt(android: Android, package: Package) -> list[str]:
    return [f"  {line}" for line in art.dump(android, package)]


def _netstats(android: Android, words: list[str]) -> list[str]:
    network = android.network
    if words == ["--poll"]:
        network.polled_calls = network.calls.copy()
        return ["Forced poll"]
    if words not in ([], ["detail"], ["--uid"]):
        raise _unknown(words)
    lines = ["Active interfaces:", f"  iface=wlan0 ident=[{_WIFI}]"]
    if words:
        lines += ["UID stats:", "  Pending bytes: 0", "  History since boot:"]
        for uid, calls in sorted(network.polled_calls.items()):
            size = calls * CALL_BYTES
            lines += [
                f"  ident=[{_WIFI}] uid={uid} set=FOREGROUND tag=0x0",
                "    NetworkStatsHistory: bucketDuration=7200",
                f"      st={BOOT_EPOCH_S} rb={size} rp={calls} tb={size} tp={calls} op=0",
            ]
    return lines


_DUMPS: dict[str, Callable[[Android, list[str]], list[str]]] = {
    "SurfaceFlinger": _surface_flinger,
    "battery": _without_arguments(_battery),
    "connectivity": _without_arguments(_connectivity),
    "dropbox": _dropbox,
    "input_method": _without_arguments(_input_method),
    "lock_settings": _without_arguments(_lock_settings),
    "meminfo": _meminfo,
    "netstats": _netstats,
    "package": _package,
    "power": _without_arguments(_power),
    "thermalservice": _without_arguments(_thermal),
    "trust": _without_arguments(_trust),
}
