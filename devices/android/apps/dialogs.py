"""Clears first-run and system dialogs with uiautomator2."""

import re
from xml.etree import ElementTree

from devices.android.apps.uiautomator import uiautomator
from devices.android.journal import Journal
from devices.android.phone import Phone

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


def clear_dialogs(phone: Phone, journal: Journal) -> list[str]:
    """Dismisses dialogs, and returns the labels of the buttons that were pressed."""
    pressed: list[str] = []
    with uiautomator(phone, journal) as device:
        while len(pressed) < _MOST_DIALOGS and (button := find_button(device.dump_hierarchy())):
            label, x, y = button
            device.click(x, y)
            pressed.append(label)
            phone.sleep(1)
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
