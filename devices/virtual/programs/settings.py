"""The commands that change settings, the screen and the power mode."""

from devices.virtual.programs.options import unknown_command
from devices.virtual.system.process import ROOT_UID, Exit, Process
from devices.virtual.system.screen import HEIGHT_PX, WIDTH_PX

_STAY_ON_MASKS = {"false": "0", "ac": "1", "usb": "2", "wireless": "4", "true": "7"}
_ZEN_MODES = {"off": "0", "all": "0", "priority": "1", "on": "2", "none": "2", "alarms": "3"}


def settings(process: Process) -> str:
    tables = process.android.settings
    match process.arguments:
        case [_, namespace, *_] if namespace not in tables:
            raise Exit(f"Invalid namespace '{namespace}'", 255)
        case ["get", namespace, key]:
            return f"{tables[namespace].get(key, 'null')}\n"
        case ["put" | "delete" as verb, *_] if _is_restricted(process):
            raise Exit(
                f"\nException occurred while executing '{verb}':\njava.lang.SecurityException: "
                "Permission denial: writing to settings requires:"
                "android.permission.WRITE_SECURE_SETTINGS",
                255,
            )
        case ["put", namespace, key, value]:
            tables[namespace][key] = value
            return ""
        case ["delete", namespace, key]:
            return f"Deleted {int(tables[namespace].pop(key, None) is not None)} rows\n"
        case ["list", namespace]:
            return "".join(f"{key}={value}\n" for key, value in sorted(tables[namespace].items()))
    raise unknown_command(process.arguments)


def _is_restricted(process: Process) -> bool:
    return process.android.model.restricts_shell and process.uid != ROOT_UID


def svc(process: Process) -> int:
    match process.arguments:
        case ["power", "stayon", source] if source in _STAY_ON_MASKS:
            process.android.settings["global"]["stay_on_while_plugged_in"] = _STAY_ON_MASKS[source]
            process.android.screen.awake |= source != "false"
            return 0
    raise unknown_command(process.arguments)


def wm(process: Process) -> str:
    screen = process.android.screen
    match process.arguments:
        case ["dismiss-keyguard"]:
            screen.keyguard_showing &= bool(screen.pin)
            return ""
        case ["size"]:
            return f"Physical size: {WIDTH_PX}x{HEIGHT_PX}\n"
    raise unknown_command(process.arguments)


def locksettings(process: Process) -> str:
    pin = process.android.screen.pin
    match process.arguments:
        case ["get-disabled"]:
            return "false\n"  # Even without a PIN, there is a lock screen to swipe away.
        case ["verify"] | ["verify", "--old", _]:
            guess = "".join(process.arguments[2:])
            if guess == pin:
                return "Lock credential verified successfully\n"
            process.write(f"Old password '{guess}' didn't match\n")
            raise Exit(status=255)
    raise unknown_command(process.arguments)


def power(process: Process) -> int:
    android = process.android
    match process.arguments:
        case ["set-fixed-performance-mode-enabled", "true" | "false" as enabled]:
            android.fixed_performance = enabled == "true"
            # A HAL with no entry for this hint reports success all the same.
            obeyed = android.model.has_fixed_performance and android.properties.power_hal_active
            for cluster in android.clusters:
                cluster.boosted = android.fixed_performance and obeyed
            return 0
    raise unknown_command(process.arguments)


def connectivity(process: Process) -> str:
    table = process.android.settings["global"]
    match process.arguments:
        case ["airplane-mode"]:
            return "enabled\n" if table.get("airplane_mode_on") == "1" else "disabled\n"
        case ["airplane-mode", "enable" | "disable" as action]:
            table["airplane_mode_on"] = str(int(action == "enable"))
            return ""
    raise unknown_command(process.arguments)


def notification(process: Process) -> int:
    match process.arguments:
        case ["set_dnd", mode] if mode in _ZEN_MODES:
            process.android.settings["global"]["zen_mode"] = _ZEN_MODES[mode]
            return 0
    raise unknown_command(process.arguments)
