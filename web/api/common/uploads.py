"""Gives uploads paths that end in their own names, for readers that take files."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.utils import timezone

from analysis.errors import BadInput
from analysis.formats.samples.sides import Upload
from analysis.formats.text import read_bytes
from scheduler.storage.folder import remove_abandoned

_LONGEST_NAME_BYTES = 240

Stage = Callable[[TemporaryUploadedFile], Path]


@contextmanager
def staging() -> Iterator[Stage]:
    """Yields a function that gives an upload a path, which lasts until the exit."""
    # An error names each file as its sender knows it.
    # Retention does this too, but it may run on another machine.
    remove_abandoned(Path(settings.FILE_UPLOAD_TEMP_DIR).glob("*"), timezone.now())
    folders: list[str] = []
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:

        def stage(upload: TemporaryUploadedFile) -> Path:
            folders.append(tempfile.mkdtemp(dir=scratch))
            name = str(upload.name).encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
            return Path(upload.temporary_file_path()).rename(Path(folders[-1], name))

        try:
            yield stage
        except BadInput as error:
            message = str(error)
            for folder in folders:
                message = message.replace(folder + os.sep, "")
            raise type(error)(message) from None


def in_memory(upload: TemporaryUploadedFile) -> Upload:
    with staging() as stage:
        path = stage(upload)
        return path.name, read_bytes(path)
