"""A root script on the phone that restores clocks and thermal control if the host cannot.

It fires when the host has been silent for longer than the host last announced, or when the
battery passes the temperature limit in the middle of a block.
"""

from collections.abc import Sequence
from shlex import quote

from devices.android import processes
from devices.android.journal import Undo
from devices.android.phone import SCRATCH, Phone

_NAME = "pacegate-watchdog"
_HEARTBEAT = f"{SCRATCH}/heartbeat"
_BATTERY_TENTHS = "/sys/class/power_supply/battery/temp"
_TICK_S = 5
# An odd length, so that one pattern ends the script and the sleep that it waits on.
_NAP = f"sleep {_TICK_S}.007"
_FIRST_WAIT_S = 120
_FIRING_S = _TICK_S + 2
_FIRING_TRIES = 2


def watchdog_script(undos: Sequence[Undo], limit_c: float) -> str:
    return "\n".join(
        [
            f"name={_NAME} left={_FIRST_WAIT_S}",
            'while [ "$left" -gt 0 ]; do',
            f"  {_NAP}; left=$((left - {_TICK_S}))",
            f"  if [ -s {_HEARTBEAT} ]; then read left <{_HEARTBEAT}; rm -f {_HEARTBEAT}; fi",
            f'  read heat <{_BATTERY_TENTHS} && [ "$heat" -ge {round(10 * limit_c)} ] && break',
            "done",
            *(undo.script for undo in reversed(undos)),
        ]
    )


def arm(phone: Phone, undos: Sequence[Undo], limit_c: float) -> bool:
    """Starts the watchdog unless it runs, and returns whether it now does."""
    if not is_running(phone):
        script = quote(watchdog_script(undos, limit_c))
        phone.run(processes.in_background(f"sh -c {script}"), root=True)
        if not is_running(phone):
            return False
    phone.heartbeat_file = _HEARTBEAT
    return True


def is_running(phone: Phone) -> bool:
    return processes.is_running(phone, _NAME)


def fire(phone: Phone) -> bool:
    """Makes a running watchdog restore the phone now, and returns whether it has ended.

    Needs no root, so it still works after root has been taken away.
    """
    phone.heartbeat_file = None
    for _ in range(_FIRING_TRIES):
        if not is_running(phone):
            return True
        phone.run(
            f"echo 0 >{_HEARTBEAT}; sleep {_FIRING_S}",
            timeout_s=_FIRING_S + phone.adb.deadlines.command_s,
        )
    return not is_running(phone)


def disarm(phone: Phone) -> None:
    """Ends the watchdog without undoing anything. Call it only once the phone is restored."""
    phone.heartbeat_file = None
    if is_running(phone):
        phone.run(processes.kill(_NAP), root=True)
        fire(phone)  # In case the kill was refused.
