"""This machine's copies of the bucket's files. The one that was used longest ago goes first."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from analysis.fingerprints import sha256_of
from scheduler.storage import DamagedObject
from scheduler.storage.folder import DiskStore

if TYPE_CHECKING:
    from scheduler.storage.bucket import Bucket

_MAY_BE_IN_USE_S = 300
"""Whoever was given a path opens it within this time. An open file outlives its name."""


@dataclass(frozen=True)
class Cache:
    folder: DiskStore
    limit_bytes: int

    def fetch(self, bucket: "Bucket", sha256: str) -> Path:
        """Returns the path of the local copy, which does not exist if the bucket lacks the file."""
        path = self.folder.path(sha256)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Eight hosts that ask for one build at once cause one download.
        with FileLock(path.parent / "lock"):
            self.folder.remove_if_damaged(sha256)
            with suppress(FileNotFoundError):
                os.utime(path)
                return path
            if (size_bytes := bucket.size_of(sha256)) is None:
                return path
            self.trim(room_for_bytes=size_bytes)
            with self.folder.drafting(sha256) as draft:
                bucket.download(sha256, draft)
                if sha256_of(draft) != sha256:
                    raise DamagedObject(
                        f"The file {sha256} came damaged from {bucket}. If that goes on, "
                        "upload it again."
                    )
        return path

    def trim(self, room_for_bytes: int = 0) -> None:
        entries = []
        for sha256 in self.folder.hashes():
            with suppress(FileNotFoundError):  # Another process is trimming too.
                stat = self.folder.path(sha256).stat()
                entries.append((stat.st_mtime, stat.st_size, sha256))
        total_bytes = room_for_bytes
        for used_at, size_bytes, sha256 in sorted(entries, reverse=True):
            total_bytes += size_bytes
            if total_bytes > self.limit_bytes and time.time() - used_at > _MAY_BE_IN_USE_S:
                self.folder.remove(sha256)
