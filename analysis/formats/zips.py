"""Opens a zip from outside, within the bounds that `zipfile` does not set itself."""

import zlib
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from analysis.errors import BadInput
from analysis.limits import MAX_ZIP_DIRECTORY_BYTES, MIB

ZIP_DAMAGE = (
    BadZipFile,
    EOFError,
    IndexError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    zlib.error,
)
"""All that zipfile lets out for a damaged, encrypted or unusual archive."""

_LONGEST_END_RECORD_BYTES = 1 << 17


def open_zip(file: Path | IO[bytes], source: str) -> ZipFile:
    """No entry unpacks to more than its `file_size`, which is for the caller to bound."""
    if _directory_bytes(file) > MAX_ZIP_DIRECTORY_BYTES:
        raise BadInput(
            f"{source} has too many files: their list alone is over "
            f"{MAX_ZIP_DIRECTORY_BYTES // MIB} MiB, the limit. Check that it is the right file."
        )
    archive = ZipFile(file)
    # With any other method, zipfile inflates all that it reads at once, whatever size is declared.
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in archive.filelist):
        archive.close()
        raise BadInput(f"{source} is packed with a method other than deflate. Zip it with deflate.")
    return archive


def _directory_bytes(file: Path | IO[bytes]) -> int:
    """0 if it is small. The size is the one that zipfile believes, since zipfile finds it."""
    if isinstance(file, Path):
        with file.open("rb") as stream:
            return _directory_bytes(stream)
    try:
        ZipFile(_ShortReads(file)).close()
    except _LongRead as refused:
        return int(refused.args[0])
    return 0


class _LongRead(Exception):
    """Holds the size that was asked for."""


class _ShortReads:
    """Stops zipfile as it is about to load the directory, which it does in one read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int = -1, /) -> bytes:
        if size > _LONGEST_END_RECORD_BYTES:
            raise _LongRead(size)
        return self._file.read(size)
