"""Recognises, in the stack of a failed test or a crash, what the phone did and the app did not."""

import re

from devices.protocol.faults import LabFault

_CAUSES = {
    r"Failed to drop caches - run `adb root`": (
        "Before Android 12, a cold Macrobenchmark fails on a rooted phone whose root it cannot "
        "use. Use a phone with a later Android, root adbd or no root."
    ),
    r"Failed to trigger drop cache|Unable to drop caches": (
        "The phone does not let a cold Macrobenchmark drop its page cache. Use another one."
    ),
    r"Failed to compile \(out=|Unable to reset compilation": (
        "The phone does not let Macrobenchmark compile the app. Use another one, or give the "
        "scenario a compilation."
    ),
    r"SecurityException: .*(INJECT_EVENTS|GRANT_RUNTIME_PERMISSIONS)": (
        "The phone does not let tests press keys or grant permissions. On a Xiaomi, switch on "
        "`USB debugging (Security settings)` in the developer options."
    ),
    r"INSTALL_FAILED_(USER_RESTRICTED|INSUFFICIENT_STORAGE)": (
        "The phone does not let Macrobenchmark reinstall the app. Check its storage and, on a "
        "Xiaomi, `Install via USB` in the developer options."
    ),
    r"android\.os\.DeadSystem(Runtime)?Exception|^DeadSystemException": (
        "Android itself crashed. Reboot the phone."
    ),
}
# A build can cause these too, but then it causes them every time.
_DOUBTFUL = re.compile(
    r"Unable to confirm activity launch completion|Unable to read any metrics|"
    r"UiAutomation not connected|Error while (dis)?connecting UiAutomation|"
    r"broadcast was not received|No space left on device"
)


def raise_for_phone_fault(stack: str) -> None:
    for pattern, cause in _CAUSES.items():
        if said := re.search(f"^.*(?:{pattern}).*", stack, re.MULTILINE):
            raise LabFault(f"{cause} It said: {said[0].strip()}")


def may_be_phone_fault(stack: str) -> bool:
    return _DOUBTFUL.search(stack) is not None
