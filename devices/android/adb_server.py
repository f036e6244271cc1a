"""The host's adb server: the phones that it lists, and why some of them cannot be used."""

import subprocess
from collections import Counter
from dataclasses import dataclass

from adbutils import AdbClient, AdbError

from analysis.errors import BadInput

_LIST_TIMEOUT_S = 10

_FIXES = {
    "unauthorized": "It has not authorised this host. Unlock it, and accept the USB debugging "
    'prompt with "Always allow" ticked.',
    "no permissions": "This user may not open its USB device. Install Android's udev rules "
    "(Debian: android-sdk-platform-tools-common), join the plugdev group and plug it in again.",
    "offline": "It does not answer adb. Plug it in again, or try another cable or a powered hub.",
    "authorizing": "It is still connecting. Wait a moment.",
    "connecting": "It is still connecting. Wait a moment.",
}


@dataclass(frozen=True)
class ListedPhone:
    serial: str
    problem: str = ""
    """Why the phone cannot be used, with the fix. Empty when it can."""


def list_phones(client: AdbClient) -> list[ListedPhone]:
    """Lists the phones, and starts the adb server if none is running, as adb itself would."""
    try:
        # adbutils' own listing splits on spaces, which mangles "no permissions".
        with client.make_connection(timeout=_LIST_TIMEOUT_S) as connection:
            connection.send_command("host:devices")
            connection.check_okay()
            return parse_listing(connection.read_string_block())
    except (AdbError, OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise BadInput(
            f"No adb server answers at {client.host}:{client.port}, and none could be started "
            f"({error}). Install Android's platform-tools and put adb on the PATH, or name the "
            "program in ADBUTILS_ADB_PATH."
        ) from None


def parse_listing(listing: str) -> list[ListedPhone]:
    rows = [line.split("\t", 1) for line in listing.splitlines() if "\t" in line]
    counts = Counter(serial for serial, _ in rows)
    states = {serial: state.strip() for serial, state in rows}
    return [
        ListedPhone(serial, _problem(state, counts[serial])) for serial, state in states.items()
    ]


def _problem(state: str, phones_with_serial: int) -> str:
    if state == "device":
        shared = f"{phones_with_serial} phones share this serial. Unplug all but one."
        return shared if phones_with_serial > 1 else ""
    known = (fix for prefix, fix in _FIXES.items() if state.startswith(prefix))
    return next(known, f"It is in the state {state!r}. Boot it into Android.")


def choose_phone(phones: list[ListedPhone], serial: str | None) -> str:
    """Returns the serial that was named, or else that of the first usable phone."""
    candidates = [phone for phone in phones if serial in (None, phone.serial)]
    usable = [phone.serial for phone in candidates if not phone.problem]
    if usable:
        return usable[0]
    if candidates:
        problems = " ".join(f"{phone.serial}: {phone.problem}" for phone in candidates)
        raise BadInput(f"No phone can be used. {problems}")
    if phones:
        listed = ", ".join(phone.serial for phone in phones)
        raise BadInput(f"No phone has the serial {serial}. adb lists {listed}.")
    raise BadInput(
        "No phone is connected. Plug one in with USB debugging on, or start a virtual one with "
        "`pacegate virtual up`."
    )
