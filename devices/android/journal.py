"""The record, on the host's disk, of how to undo each change to a phone."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from analysis.values import NewerFormat, Value, Versioned
from devices.host.durable_files import write_durably
from devices.protocol.faults import HostFault, LabFault


class Undo(Value):
    """How to take back one change, and how to see that it worked. It is safe to repeat."""

    step: str
    script: str
    read: str
    original: str
    """What `read` prints once the change is undone."""
    root: bool = False
    ends_with_reboot: bool = False


class Entries(Versioned):
    called = "journal"

    boot_id: str
    undos: tuple[Undo, ...] = ()
    reversed_ports: tuple[int, ...] = ()


class Journal:
    """An undo log. Each entry reaches the disk before its change reaches the phone."""

    def __init__(self, path: Path, entries: Entries) -> None:
        self.path = path
        self.entries = entries

    @classmethod
    def begin(cls, path: Path, boot_id: str) -> Self:
        journal = cls(path, Entries(boot_id=boot_id))
        journal._save()
        return journal

    @classmethod
    def left_at(cls, path: Path) -> Self | None:
        try:
            return cls(path, Entries.model_validate_json(path.read_bytes()))
        except FileNotFoundError:
            return None
        except NewerFormat as newer:
            raise LabFault(f"{path} says how to restore a phone. {newer}") from None
        except (OSError, ValidationError):
            raise LabFault(
                f"The journal {path} cannot be read. Reboot the phone, which ends every change "
                "to its clocks and thermal control, and then delete that file."
            ) from None

    def record(self, undos: Iterable[Undo]) -> None:
        new = tuple(undo for undo in undos if undo not in self.entries.undos)
        if new:
            self._update(undos=self.entries.undos + new)

    def record_reverse(self, port: int) -> None:
        self._update(reversed_ports=(*self.entries.reversed_ports, port))

    def forget(self, step: str) -> None:
        """Removes a step's entries. A full disk is ignored, since an entry is safe to repeat."""
        with suppress(HostFault):
            self._update(undos=tuple(undo for undo in self.entries.undos if undo.step != step))

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def _update(self, **fields: object) -> None:
        self.entries = self.entries.model_copy(update=fields)
        self._save()

    def _save(self) -> None:
        try:
            write_durably(self.path, self.entries.model_dump_json(indent=1).encode())
        except OSError as error:
            raise HostFault(
                f"The journal {self.path} cannot be written ({error.strerror}), and no phone is "
                "changed without one. Free some space, or set PACEGATE_HOME."
            ) from None
