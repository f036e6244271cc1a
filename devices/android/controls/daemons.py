"""Steps that stop the services which change clocks behind our back."""

from shlex import quote

from devices.android.controls.steps import Knob, Step
from devices.android.phone import Phone

THERMAL_CONTROL = "thermal control"

_THERMAL_SERVICES = ("thermal-engine", "vendor.thermal-engine")
_BOOST_SERVICES = (
    *("mpdecision", "vendor.mpdecision", "perfd", "vendor.perfd"),
    # Qualcomm's perf HAL, by version, after the service that passes apps' hints on to it.
    "vendor.perfservice",
    *("perf-hal-1-0", "perf-hal-2-0", "perf-hal-2-1", "perf-hal-2-2", "perf-hal-2-3"),
    "perf2-hal-1-0",
)
_POWER_HAL_SERVICES = ("vendor.power-hal-aidl", "vendor.power-hal-1-3")
_POWER_HAL_READY = "vendor.powerhal.init"


def thermal_step() -> Step:
    return Step(THERMAL_CONTROL, "stopped", tuple(map(_stopped, _THERMAL_SERVICES)), root=True)


def boost_step() -> Step:
    return Step("boost daemons", "stopped", tuple(map(_stopped, _BOOST_SERVICES)), root=True)


def power_hal_step(phone: Phone) -> Step:
    """Returns the step that restarts the power HAL into its wait for a ready flag."""
    # It cannot be stopped, since the system needs it to answer.
    # SELinux keeps vendor properties from the shell user, to whom they read as empty.
    states = phone.outputs([f"getprop init.svc.{name}" for name in _POWER_HAL_SERVICES], root=True)
    # A restart would also start a service that was stopped.
    by_name = zip(_POWER_HAL_SERVICES, states, strict=True)
    running = [name for name, state in by_name if state not in ("", "stopped")]

    def write(ready: str) -> str:
        restarts = [f"setprop ctl.restart {name}" for name in running if ready == "0"]
        return "; ".join([f"setprop {_POWER_HAL_READY} {quote(ready)}", *restarts])

    knobs = (Knob(f"getprop {_POWER_HAL_READY}", "0", write),) if running else ()
    return Step("power HAL", "ignoring hints", knobs, root=True)


def _stopped(service: str) -> Knob:
    return Knob(
        read=f"getprop init.svc.{service}",
        wanted="stopped",
        write=lambda state: f"{'stop' if state == 'stopped' else 'start'} {service}",
        only_from="running",
    )
