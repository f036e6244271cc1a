"""Keeps builds, mocks and evidence on disk, each under its SHA-256."""

import os
import shutil
import tempfile
from pathlib import Path

from django.conf import settings


def stored_path(sha256: str) -> Path:
    return Path(settings.FILES_FOLDER, sha256[:2], sha256)


def store_file(source: Path, sha256: str) -> None:
    """A stored file is whole and on the disk before it has its name."""
    target = stored_path(sha256)
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, sha256)
        shutil.copyfile(source, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
