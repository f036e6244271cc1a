"""Clears first-run and system dialogs with uiautomator2, and gets it out of the tests' way."""

import re
from xml.etree import ElementTree

from adbutils import AdbError

from devices.android import processes
from devices.android.controls import steps
from devices.android.journal import Journal, Undo
from devices.android.phone import Phone
from devices.protocol.faults import LabFault

_SERVER = "com.wetest.uia2.Main"
_SERVER_JAR = "/data/local/tmp/u2.jar"
_MOST_DIALOGS = 10
# Declining comes first. Nothing here grants a permission, and root least of all.
_BUTTONS = (
    "no thanks",
    "not now",
    "skip",
    "later",
    "don't send",
    "dismiss",
    "got it",
    "close app",
    "close",
    "ok",
)
# In their dialogs, OK allows a VPN, USB debugging, a permission or an install.
_CONSENT_PACKAGES = re.compile(r"vpndialogs|systemui|permissioncontroller|packageinstaller|magisk")


def stop_uiautomator(phone: Phone) -> bool:
    """Stops uiautomator2, and returns whether it ended. Android allows one UiAutomation client."""
    return not steps.undo(phone, [processes.kill_undo("uiautomator2", _SERVER)])


def clear_dialogs(phone: Phone, journal: Journal) -> list[str]:
    """Dismisses dialogs, and returns the labels of the buttons that were pressed."""
    import uiautomator2

    if phone.run(f"[ -e {_SERVER_JAR} ]").exit_code != 0:
        removal = f"rm -f {_SERVER_JAR}"
        journal.record([Undo(step="u2.jar", script=removal, read=f"ls {_SERVER_JAR}", original="")])
    journal.record([processes.kill_undo("uiautomator2", _SERVER)])
    pressed: list[str] = []
    try:
        device = uiautomator2.connect(phone.adb.client.device(phone.serial))
        while len(pressed) < _MOST_DIALOGS and (button := find_button(device.dump_hierarchy())):
            label, x, y = button
            device.click(x, y)
            pressed.append(label)
            phone.sleep(1)
        device.stop_uiautomator(wait=False)
    except (
        uiautomator2.exceptions.BaseException,
        AdbError,
        OSError,
        ElementTree.ParseError,
    ) as error:
        raise LabFault(f"uiautomator2 failed on {phone.serial}: {error}") from error
    finally:
        stop_uiautomator(phone)
    return pressed


def find_button(hierarchy: str) -> tuple[str, int, int] | None:
    """Returns the label and centre of the button that dismisses what is on the screen."""
    buttons = {
        node.get("text", "").replace("\u2019", "'").strip().lower(): node
        for node in ElementTree.fromstring(hierarchy).iter("node")
        if node.get("clickable") == "true" and not _gives_consent(node)
    }
    for label in _BUTTONS:
        if (node := buttons.get(label)) is not None:
            left, top, right, bottom = map(int, re.findall(r"-?\d+", node.get("bounds", "")))
            return node.get("text", ""), (left + right) // 2, (top + bottom) // 2
    return None


def _gives_consent(node: ElementTree.Element) -> bool:
    is_ok = node.get("text", "").strip().lower() == "ok"
    return is_ok and _CONSENT_PACKAGES.search(node.get("package", "")) is not None
