"""The options of the commands that drive phones: which phone, and its safety limits."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from devices.agent.stability.safety import Safety
from lab.cli.terminal import print_note

if TYPE_CHECKING:
    from devices.android.adb import Exchange
    from devices.android.phone import Phone

DEFAULT = Safety()

SerialOption = Annotated[
    str | None, typer.Option("--serial", metavar="S", help="The phone, as `adb devices` lists it.")
]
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


def chosen_phone(
    serial: str | None, transcribe: Callable[["Exchange"], None] = lambda exchange: None
) -> "Phone":
    """Returns the phone that `serial` or ANDROID_SERIAL names, or else the first usable one."""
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
