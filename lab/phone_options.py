"""What the verbs that drive phones share: safety limits, choosing a phone, and stopping cleanly."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from devices.agent.safety import Safety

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
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    signals = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Under nohup the hang-up is ignored, and should stay so.
    earlier = {
        number: signal.signal(number, lambda *_: stop())
        for number in signals
        if number != getattr(signal, "SIGHUP", None) or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def chosen_phone(
    serial: str | None, transcribe: Callable[[str], None] = lambda line: None
) -> Iterator["Phone"]:
    """The one that `serial` or ANDROID_SERIAL names, or else the first that can be used."""
    from adbutils import AdbClient

    from devices.android.adb import Adb
    from devices.android.adb_server import choose_phone, list_phones
    from devices.android.phone import Phone

    client, stop = AdbClient(), Event()
    serial = choose_phone(list_phones(client), serial or os.environ.get("ANDROID_SERIAL"))
    with on_interrupt(stop.set):
        yield Phone(Adb(client, serial, transcribe=transcribe), stop)
