"""What was said to a phone and what it answered, written out for a bug report."""

import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from analysis.errors import BadInput
from devices.protocol.messages import Check

_LONGEST_ENTRY = 6000
# These list the phone's apps, networks and owner, none of which a stranger needs to see.
_PRIVATE_COMMANDS = ("logcat", "screencap", "dumpsys netstats", "dumpsys trust", "dumpsys dropbox")


class Transcript:
    def __init__(self) -> None:
        self._entries: list[str] = []
        self._answer_is_private = False

    def add(self, entry: str) -> None:
        if self._answer_is_private:
            entry = f"[{len(entry)} characters left out]\n{entry.splitlines()[-1]}"
        elif len(entry) > _LONGEST_ENTRY:
            half = _LONGEST_ENTRY // 2
            entry = f"{entry[:half]}\n[…]\n{entry[-half:]}"
        is_command = entry.startswith("$ ")
        self._answer_is_private = is_command and any(name in entry for name in _PRIVATE_COMMANDS)
        self._entries.append(f"\n{entry}" if is_command else entry)

    def write(self, path: Path, checks: Iterable[Check], private: Iterable[str]) -> None:
        heading = f"Pacegate {version('pacegate')}, Python {platform.python_version()}"
        lines = [f"{heading}, {platform.platform()}", ""]
        lines += (f"{check.status:8}{check.name}: {check.finding}" for check in checks)
        text = "\n".join([*lines, *self._entries, ""])
        for word in private:
            text = text.replace(word, "SERIAL")
        try:
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise BadInput(
                f"{path} cannot be written: {error.strerror}. Name another with --transcript."
            ) from None
