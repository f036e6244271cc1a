"""Files on this machine's disk, each under its SHA-256."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

from analysis.fingerprints import has_sha256

_ABANDONED_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class DiskStore:
    root: Path

    def path(self, sha256: str) -> Path:
        return Path(self.root, sha256[:2], sha256)

    def size_of(self, sha256: str) -> int | None:
        with suppress(FileNotFoundError):
            return self.path(sha256).stat().st_size
        return None

    def has_intact(self, sha256: str) -> bool:
        return has_sha256(self.path(sha256), sha256)

    def remove_if_damaged(self, sha256: str) -> None:
        if not self.has_intact(sha256):
            self.remove(sha256)

    def hashes(self) -> Iterator[str]:
        return (path.name for path in Path(self.root).glob(f"??/{'?' * 64}"))

    def put(self, source: IO[bytes], sha256: str) -> None:
        with self.drafting(sha256) as draft, draft.open("wb") as file:
            shutil.copyfileobj(source, file)

    @contextmanager
    def drafting(self, sha256: str) -> Iterator[Path]:
        """Yields a draft, which is whole and on the disk before it gets its name."""
        target = self.path(sha256)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, sha256)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)

    def remove(self, sha256: str) -> None:
        self.path(sha256).unlink(missing_ok=True)

    def drafts(self) -> Iterator[Path]:
        return Path(self.root).glob(f"??/{tempfile.gettempprefix()}*")


def remove_abandoned(scratch: Iterator[Path], now: datetime) -> None:
    """Removes what a process that was killed while it wrote has left behind."""
    for path in scratch:
        with suppress(FileNotFoundError):  # Its process, or another that tidies up, was quicker.
            if path.stat().st_mtime < (now - _ABANDONED_AFTER).timestamp():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
