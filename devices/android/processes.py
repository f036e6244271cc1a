"""Scripts that start, count and end background processes, known by their command line."""

from shlex import quote

from devices.android.journal import Undo
from devices.android.phone import Phone


def in_background(command: str, log: str = "/dev/null") -> str:
    """Wraps a command to run in its own session, so that it outlives the adb connection."""
    return f"setsid {command} </dev/null >{log} 2>&1 &"


def count(marker: str) -> str:
    return f"ps -A -o PID,ARGS | grep -c {_pattern(marker)}"


def is_running(phone: Phone, marker: str) -> bool:
    return phone.run(count(marker)).text.strip() not in ("", "0")


def kill(marker: str, signal: int = 15) -> str:
    return f"pkill -l {signal} -f {_pattern(marker)}"


def kill_undo(step: str, marker: str, *, root: bool = False, signal: int = 15) -> Undo:
    return Undo(
        step=step,
        script=kill(marker, signal),
        read=count(marker),
        original="0",
        root=root,
        ends_with_reboot=True,
    )


def _pattern(marker: str) -> str:
    # The brackets keep the pattern from matching the script that holds it.
    return quote(f"{marker[:-1]}[{marker[-1]}]")
