"""Records the markers that Android writes for an app's starts, input events and frames.

`dumpsys gfxinfo` keeps only 120 frames and no input times, and reading it runs in the app.
"""

from collections.abc import Collection
from shlex import quote

from devices.android.journal import Journal, Undo
from devices.android.phone import Phone
from devices.protocol.faults import LabFault

TRACING_ON = "cat /sys/kernel/tracing/tracing_on || cat /sys/kernel/debug/tracing/tracing_on"

_STOP = "atrace --async_stop"
_BUFFER_KB = 8192
"""For each CPU."""
_USUAL_VSYNC_NS = 16_666_667


def start(phone: Phone, journal: Journal) -> None:
    journal.record(
        [
            Undo(
                step="atrace",
                script=f"{_STOP} >/dev/null",
                read=TRACING_ON,
                original="0",
                ends_with_reboot=True,
            )
        ]
    )
    output = phone.run(f"atrace --async_start -b {_BUFFER_KB} am gfx view; echo; {TRACING_ON}")
    if output.text.split()[-1:] != ["1"]:
        reason = output.errors.strip().partition("\n")[0] or "tracing stays off"
        raise LabFault(f"{phone.serial} cannot run atrace, which times a journey: {reason}.")


def stop(phone: Phone, pids: Collection[int]) -> str:
    """Returns the trace's header, its notes of loss, all launches, and these processes' markers."""
    wanted = ["^#", r"\[LOST", r"\|launching: ", *(rf"\|{pid}(\||$)" for pid in sorted(pids))]
    return phone.run(f"{_STOP} | grep -E {quote('|'.join(wanted))}").text


def discard(phone: Phone) -> None:
    phone.run(f"{_STOP} >/dev/null")


def vsync_ns(phone: Phone) -> int:
    """Returns the time between two refreshes of the display."""
    first = phone.run("dumpsys SurfaceFlinger --latency").text.partition("\n")[0].strip()
    return int(first) if first.isdecimal() and int(first) else _USUAL_VSYNC_NS
