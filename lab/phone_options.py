"""What the verbs that drive phones share: safety limits, choosing a phone, and stopping cleanly."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from devices.agent.safety import Safety
from lab.terminal import print_note

if TYPE_CHECKING:
    from devices.android.phone import Phone

DEFAULT = Safety()

CoolToOption = Annotated[
    float,
    typer.Option(
        metavar="°C", min=20, max=45, help="Before a block, wait for the phone to cool to this."
    ),
]
AbortAtOption = Annotated[
    float,
    typer.Option(metavar="°C", min=25, max=50, help="At this heat, stop and restore the phone."),
]
MinBatteryOption = Annotated[
    int, typer.Option(metavar="PCT", min=5, max=90, help="Do not measure on less charge than this.")
]


@contextmanager
def on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C and its kin call `stop` in place of raising, so none can cut a restore short."""

    def handle(*_: object) -> None:
        stop()
        with suppress(OSError):  # After a hang-up there is no terminal to write to.
            os.write(sys.stderr.fileno(), b"\nStopping, once every phone has been restored.\n")

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup the hang-up is ignored, and should stay so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def choose(serial: str | None, transcribe: Callable[[str], None] = lambda line: None) -> "Phone":
    """The phone that `serial` or ANDROID_SERIAL names, or else the first that can be used."""
    from adbutils import AdbClient

    from devices.android.adb import Adb
    from devices.android.adb_server import choose_phone, list_phones
    from devices.android.phone import Phone

    client, named = AdbClient(), serial or os.environ.get("ANDROID_SERIAL")
    phones = list_phones(client)
    chosen = choose_phone(phones, named)
    if len(phones) > 1 and not named:
        print_note(f"Using {chosen}, of {len(phones)} phones. --serial chooses another.")
    return Phone(Adb(client, chosen, transcribe=transcribe))
