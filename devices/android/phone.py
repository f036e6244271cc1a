"""A phone that runs scripts: as the shell user or as root, singly or in batches."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from shlex import quote
from threading import Event

from devices.android.adb import Adb, Output
from devices.protocol.faults import LabFault
from devices.protocol.messages import Root

_ROOT_ID = "uid=0("
SCRATCH = "/data/local/tmp/pacegate"
"""Everything that we put on a phone, apart from apps and their output."""

READ_SERIAL_NUMBER = "getprop ro.serialno"

_SEPARATOR = "--pacegate--"
_HEARTBEAT_GRACE_S = 120


class Phone:
    def __init__(self, adb: Adb, stop: Event | None = None) -> None:
        self.adb = adb
        self.serial = adb.serial
        self.stop = stop or Event()
        self.old_log_lines: frozenset[str] = frozenset()
        """What logcat still held after it was last cleared."""
        self.heartbeat_file: str | None = None
        """While set, each command first writes there how long we may now stay silent."""

    @cached_property
    def _root_probe(self) -> tuple[Root, bool]:
        return find_root(self.adb)

    @property
    def root(self) -> Root:
        return self._root_probe[0]

    @property
    def is_rooted(self) -> bool:
        return self.root is not Root.NONE

    @property
    def magisk_denied_root(self) -> bool:
        return self._root_probe[1]

    @cached_property
    def sdk(self) -> int:
        """Its API level."""
        return int(self.run("getprop ro.build.version.sdk").text)

    @cached_property
    def identity(self) -> str:
        """Names the phone in file names, whether it came by USB or by Wi-Fi."""
        serial_number = self.run(READ_SERIAL_NUMBER).text.strip()
        return re.sub(r"[^A-Za-z0-9_-]", "_", serial_number or self.serial)

    def run(self, script: str, *, root: bool = False, timeout_s: float | None = None) -> Output:
        """Runs a script to its end, even after a stop, so that no change is left half made."""
        return self._shell(as_root(self.root, script) if root else script, timeout_s, None)

    def wait_for(self, script: str, timeout_s: float | None = None) -> Output:
        """Runs something long that is safe to abandon, and raises `Stopped` on a stop."""
        return self._shell(script, timeout_s, self.stop)

    def sleep(self, seconds: float) -> None:
        """Waits on the phone, which also notices at once if the phone goes away."""
        self.wait_for(f"sleep {seconds:g}", seconds + self.adb.deadlines.command_s)

    def outputs(self, scripts: Sequence[str], *, root: bool = False) -> list[str]:
        """Runs scripts in one call, and returns what each prints: nothing, if it fails."""
        if not scripts:
            return []
        batch = "; ".join(f"{{ {script}; }}; echo {_SEPARATOR}" for script in scripts)
        output = self.run(batch, root=root)
        *parts, _ = output.text.split(_SEPARATOR)
        if len(parts) != len(scripts):
            what = "a root command" if root else "a command"
            reason = output.errors.strip().rpartition("\n")[2] or "no answer"
            raise LabFault(f"{self.serial} refused {what}: {reason}.")
        return [part.strip() for part in parts]

    def pull(self, source: str, target: Path) -> Path:
        with target.open("wb") as file:
            self.adb.pull(source, file)
        return target

    def _shell(self, script: str, timeout_s: float | None, stop: Event | None) -> Output:
        timeout_s = timeout_s or self.adb.deadlines.command_s
        if self.heartbeat_file:
            silence_s = math.ceil(timeout_s) + _HEARTBEAT_GRACE_S
            script = f"echo {silence_s} 2>/dev/null >{self.heartbeat_file}; {script}"
        return self.adb.shell(script, timeout_s, stop)


def find_root(adb: Adb) -> tuple[Root, bool]:
    """Returns the kind of root, and whether Magisk is there but denied it."""

    def answer(script: str) -> str:
        return adb.shell(f"{script} </dev/null", adb.deadlines.command_s).everything

    if _ROOT_ID in answer("id"):
        return Root.ADBD, False
    if _ROOT_ID in answer("su -c id"):
        return Root.MAGISK, False
    # Magisk would take the next probe as a request for an interactive shell.
    if "MAGISK" in answer("su -v"):
        return Root.NONE, True
    return (Root.AOSP_SU if _ROOT_ID in answer("su 0 id") else Root.NONE), False


def as_root(root: Root, script: str) -> str:
    """Wraps a script to run as root, as one argument, since Magisk strips a level of quoting."""
    match root:
        case Root.MAGISK:
            return f"su -c {quote(script)} </dev/null"
        case Root.AOSP_SU:
            return f"su 0 sh -c {quote(script)} </dev/null"
        case Root.ADBD | Root.NONE:
            # Without root the script fails on its own, which reading back reveals.
            return script
