"""The programs that speak to init: `getprop`, `setprop`, `start` and `stop`."""

from devices.virtual.system.process import ROOT_UID, Exit, Process


def getprop(process: Process) -> str:
    values = process.android.properties.readable_by(process.uid)
    match process.arguments:
        case []:
            return "".join(f"[{name}]: [{it}]\n" for name, it in sorted(values.items()))
        case [name]:
            return f"{values.get(name, '')}\n"
        case [name, default]:
            return f"{values.get(name) or default}\n"
    raise Exit("usage: getprop [-TZ] [NAME [DEFAULT]]")


def setprop(process: Process) -> int:
    if len(process.arguments) != 2:
        raise Exit("usage: setprop NAME VALUE")
    name, value = process.arguments
    android = process.android
    was_active = android.properties.power_hal_active
    if not android.properties.set(name, value, process.uid):
        raise Exit(f"Failed to set property '{name}' to '{value}'.\nSee dmesg for error reason.")
    if android.properties.power_hal_active and not was_active:
        android.reset_clock_limits()  # Its powerhint.json marks them ResetOnInit.
    return 0


def start_or_stop(process: Process) -> int:
    if process.uid != ROOT_UID:
        raise Exit("Must be root")
    for service in process.arguments or ["zygote"]:
        if not process.android.properties.set(f"ctl.{process.name}", service, process.uid):
            raise Exit(f"Unable to {process.name} service '{service}'\nSee dmesg for error reason.")
    return 0
