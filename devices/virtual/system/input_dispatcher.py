"""Sends injected touches and keys to what is in front: the system, a dialog or an app."""

from devices.virtual.system.android import Android
from devices.virtual.system.process import ROOT_UID
from devices.virtual.system.screen import Widget
from devices.virtual.system.windows import AppWindow

NO_PERMISSION = (
    "java.lang.SecurityException: Injecting to another application requires "
    "INJECT_EVENTS permission"
)
DIALOG_BUTTON = Widget("Button", "Got it", "button1", bounds=(720, 1280, 960, 1400))
KEYS = {3: "HOME", 4: "BACK", 26: "POWER", 66: "ENTER", 67: "DEL", 223: "SLEEP", 224: "WAKEUP"}
_MS = 1_000_000
_TOUCH_SLOP_PX = 22


def may_inject(android: Android, uid: int) -> bool:
    return not android.model.restricts_shell or uid == ROOT_UID


def front_window(android: Android) -> AppWindow | None:
    screen = android.screen
    is_covered = screen.dialog or not screen.awake
    return None if is_covered else android.windows.get(screen.front_package)


def drag(android: Android, start: tuple[int, int], end: tuple[int, int], duration_ms: int) -> None:
    """Puts a finger down, and lifts it later. One that stays in its place has tapped."""
    if window := front_window(android):
        window.touch()
    android.kernel.advance(duration_ms * _MS)
    across, down = abs(end[0] - start[0]), abs(end[1] - start[1])
    is_tap = max(across, down) <= _TOUCH_SLOP_PX
    if window is None:
        if is_tap and DIALOG_BUTTON.holds(*start):
            android.screen.dialog = ""
    elif is_tap:
        window.tap(*start)
    elif down > across:
        window.fling(upwards=end[1] < start[1])
    else:
        window.touch()


def press(android: Android, key: str, text: str = "") -> None:
    screen = android.screen
    if key in ("WAKEUP", "SLEEP", "POWER"):
        screen.awake = key == "WAKEUP" or (key == "POWER" and not screen.awake)
        screen.keyguard_showing |= not screen.awake
    elif key != "HOME" and (window := front_window(android)):
        window.press(key, text)
        android.kernel.advance(3 * _MS)
    elif key in ("HOME", "BACK"):
        screen.front_package, screen.keyboard_showing = "", False
