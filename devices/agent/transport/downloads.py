"""The host's cache of builds and mocks, by hash: one commit's after is the next one's before."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Lock

from analysis.fingerprints import has_sha256
from devices.agent.transport.client import RequestRejected, Server, retrying
from devices.protocol.faults import HostFault
from devices.protocol.messages import Lease

_RETRY_S = 300
"""Waits out a restart of the server, which would otherwise cost the job an attempt."""


class Downloads:
    """A cache that evicts the least recently used files, but none that an attempt is using."""

    def __init__(self, folder: Path, server: Server, size_mb: int) -> None:
        self._folder = folder
        self._server = server
        self._size_bytes = size_mb << 20
        self._fetching: defaultdict[str, Lock] = defaultdict(Lock)
        self._users: Counter[str] = Counter()
        self._bookkeeping = Lock()
        folder.mkdir(parents=True, exist_ok=True)
        for draft in folder.glob("*.draft"):
            draft.unlink()

    @contextmanager
    def files_of(self, lease: Lease, stop: Event) -> Iterator[dict[str, Path]]:
        wanted = Counter(lease.work.files)
        with self._bookkeeping:
            self._users += wanted
        try:
            files = {sha256: self._fetch(lease, sha256, stop) for sha256 in wanted}
            self._trim(self._size_bytes)
            yield files
        finally:
            with self._bookkeeping:
                self._users -= wanted
            self._trim(self._size_bytes)

    def clear(self) -> None:
        self._trim(0)

    def _fetch(self, lease: Lease, sha256: str, stop: Event) -> Path:
        path = self._folder / sha256
        with self._fetching[sha256]:
            if not has_sha256(path, sha256):
                draft = path.with_suffix(".draft")
                try:
                    retrying(stop, _RETRY_S)(self._server.download, lease.attempt, sha256, draft)
                    draft.replace(path)
                except RequestRejected as refusal:
                    raise HostFault(f"The server withheld a file: {refusal}") from None
                finally:
                    draft.unlink(missing_ok=True)
            path.touch()
        return path

    def _trim(self, size_bytes: int) -> None:
        with self._bookkeeping:
            stats = {path: path.stat() for path in self._folder.iterdir() if not path.suffix}
            total_bytes = sum(stat.st_size for stat in stats.values())
            for path in sorted(stats, key=lambda path: stats[path].st_mtime_ns):
                if total_bytes > size_bytes and path.name not in self._users:
                    path.unlink(missing_ok=True)
                    self._fetching.pop(path.name, None)
                    total_bytes -= stats[path].st_size
