"""Locks between the Pacegate processes of one machine. A lock ends with its process."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

# Not TMPDIR, which differs from one user or service to the next.
SHARED_FOLDER = Path("/tmp" if os.name == "posix" else tempfile.gettempdir())


@contextmanager
def file_lock(path: Path, error: Exception, wait_s: float = 0) -> Iterator[None]:
    lock = FileLock(path, mode=0o666, thread_local=False)
    try:
        lock.acquire(timeout=wait_s)
    except (Timeout, PermissionError):
        raise error from None
    try:
        yield
    finally:
        lock.release()
