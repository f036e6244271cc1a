"""Switches airplane mode for a flow, and back."""

import re

from devices.android.journal import Journal, Undo
from devices.android.phone import Phone
from devices.protocol.faults import JobFault, LabFault

_COMMAND = "cmd connectivity airplane-mode"
_NO_NETWORK = "dumpsys connectivity | grep 'Active default network: none'"
_RECONNECT_S = 60
# `adb connect HOST:PORT` and wireless debugging. A loopback address is an emulator or a relay.
_WIRELESS_SERIAL = re.compile(r"(?!127\.|localhost:|\[::1]:).*(:\d+|\._adb[\w-]*\._tcp\.?)")


def is_wireless(serial: str) -> bool:
    return bool(_WIRELESS_SERIAL.fullmatch(serial))


class AirplaneMode:
    def __init__(self, phone: Phone, journal: Journal) -> None:
        if is_wireless(phone.serial):
            raise JobFault(
                f"The flow sets airplane mode, which would cut adb's connection to {phone.serial}. "
                "Use a phone on USB."
            )
        self._phone = phone
        found, no_network = phone.outputs([_COMMAND, _NO_NETWORK])
        if found not in ("enabled", "disabled"):
            raise LabFault(f"{phone.serial} does not let adb set airplane mode.")
        self.is_on = self._was_on = found == "enabled"
        self._was_online = not no_network
        undo = _script(on=self._was_on)
        journal.record([Undo(step="airplane mode", script=undo, read=_COMMAND, original=found)])

    def set(self, *, on: bool) -> None:
        self._phone.run(_script(on=on))
        self.is_on = on

    def put_back(self) -> None:
        """Waits for the network too, or the next run would begin without one."""
        self.set(on=self._was_on)
        if not self._was_online:
            return
        for _ in range(_RECONNECT_S):
            if not self._phone.outputs(["sleep 1", _NO_NETWORK])[1]:
                return
        raise LabFault(f"{self._phone.serial} did not rejoin its network after airplane mode.")


def _script(*, on: bool) -> str:
    return f"{_COMMAND} {'enable' if on else 'disable'}"
