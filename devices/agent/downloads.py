"""The host's cache of builds and mocks, by hash: one commit's after is the next one's before."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from threading import Lock

from devices.agent.server import Refused, Server
from devices.faults import LabFault
from devices.messages import Lease

_KEPT_BYTES = 10 * 2**30
_MAY_BE_IN_USE_S = 6 * 3600


class Downloads:
    def __init__(self, folder: Path, server: Server) -> None:
        self._folder = folder
        self._server = server
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)
        folder.mkdir(parents=True, exist_ok=True)

    def files_of(self, lease: Lease) -> dict[str, Path]:
        work = lease.work
        wanted = (
            work.before.build,
            work.before.tests,
            work.after.build,
            work.after.tests,
            work.mocks,
        )
        files = {sha256: self._fetch(lease, sha256) for sha256 in wanted if sha256}
        self._trim()
        return files

    def _fetch(self, lease: Lease, sha256: str) -> Path:
        path = self._folder / sha256
        with self._locks[sha256]:
            if not path.exists():
                draft = path.with_suffix(".draft")
                try:
                    self._server.download(lease.attempt, sha256, draft)
                    draft.replace(path)
                except Refused as refusal:
                    raise LabFault(f"The server withheld a file: {refusal}") from None
                finally:
                    draft.unlink(missing_ok=True)
            path.touch()
        return path

    def _trim(self) -> None:
        with suppress(FileNotFoundError):  # Another worker is trimming too.
            stats = {path: path.stat() for path in self._folder.iterdir()}
            kept_bytes = 0
            for path, stat in sorted(stats.items(), key=lambda item: -item[1].st_mtime):
                kept_bytes += stat.st_size
                if kept_bytes > _KEPT_BYTES and time.time() - stat.st_mtime > _MAY_BE_IN_USE_S:
                    path.unlink()
