"""Reaches Termux's Python from adb: as root, or through `run-as` on Termux's debuggable build."""

from dataclasses import dataclass
from shlex import quote

from devices.android import processes
from devices.android.apps.packages import is_installed
from devices.android.journal import Undo
from devices.android.phone import Phone

_PACKAGE = "com.termux"
_FILES = f"/data/data/{_PACKAGE}/files"
_PYTHON = (
    f"env PREFIX={_FILES}/usr HOME={_FILES}/home PATH={_FILES}/usr/bin {_FILES}/usr/bin/python3"
)


@dataclass(frozen=True)
class Termux:
    root: bool

    def python(self, arguments: str) -> str:
        """Returns a command that runs Termux's Python, to be run with `root=termux.root`."""
        return self._inside(f"{_PYTHON} -B {arguments}")  # -B leaves no files of root's.

    def kill_undo(self, step: str, marker: str) -> Undo:
        undo = processes.kill_undo(step, marker, root=self.root)
        return undo.model_copy(update={"script": self._inside(undo.script)})

    def _inside(self, command: str) -> str:
        return command if self.root else f"run-as {quote(_PACKAGE)} {command}"


class NoTermux(Exception):
    """Termux's Python is out of reach. The message says why, and how to fix that."""


def find_termux(phone: Phone) -> Termux:
    if not is_installed(phone, _PACKAGE):
        raise NoTermux("Termux is not installed. Install it, and run `pkg install python` in it.")
    termux = Termux(root=phone.is_rooted)
    answer = phone.run(termux.python("--version"), root=termux.root).everything
    if answer.startswith("Python 3."):
        return termux
    if "not debuggable" in answer:
        raise NoTermux(
            "Without root, adb can enter only Termux's debuggable build. Install the one from "
            "Termux's GitHub releases in place of this one."
        )
    raise NoTermux("Termux has no Python. Open it, and run `pkg install python`.")
