"""What adbd's services need from the phone around them."""

from collections.abc import Awaitable
from typing import Protocol

from devices.virtual.system.android import Android


class AdbdDevice(Protocol):
    android: Android

    def on_command(self, command: str) -> Awaitable[bool]:
        """Logs a command and fires the faults that are due. Says if its answer is to be cut.

        It never returns for a command that hangs, or that the phone does not live to answer.
        """

    def run_processes(self) -> None:
        """Lets every process that can run do so."""

    def reboot(self) -> None: ...

    def reconnect(self) -> None:
        """Drops off the bus and comes back."""
