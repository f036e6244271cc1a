"""Opens a zip from outside, within the bounds that `zipfile` does not set itself."""

import bz2
import copy
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import IO
from zipfile import ZIP_BZIP2, ZIP_LZMA, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from analysis.errors import BadInput
from analysis.limits import MAX_TEXT_BYTES, MAX_ZIP_DIRECTORY_BYTES, MIB

ZIP_DAMAGE = (
    BadZipFile,
    EOFError,
    IndexError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    zlib.error,
)
"""All that zipfile lets out for a damaged, encrypted or unusual archive."""

_LONGEST_END_RECORD_BYTES = 1 << 17


def open_zip(file: Path | IO[bytes], source: str) -> ZipFile:
    """Opens a zip. No entry unpacks to more than its `file_size`, which the caller must bound."""
    if _directory_bytes(file) > MAX_ZIP_DIRECTORY_BYTES:
        raise BadInput(
            f"{source} has too many files: their list alone is over "
            f"{MAX_ZIP_DIRECTORY_BYTES // MIB} MiB, the limit. Check that it is the right file."
        )
    archive = ZipFile(file)
    try:
        _check_unbounded_methods(archive, source)
    except BaseException:
        archive.close()
        raise
    return archive


def _check_unbounded_methods(archive: ZipFile, source: str) -> None:
    """Refuses oversized bzip2 and LZMA entries, which zipfile unpacks whatever they declare."""
    entries = [it for it in archive.filelist if it.compress_type in (ZIP_BZIP2, ZIP_LZMA)]
    if sum(entry.file_size for entry in entries) > MAX_TEXT_BYTES or any(
        size > entry.file_size for entry in entries for size in _sizes_so_far(archive, entry)
    ):
        raise BadInput(
            f"{source} is packed with bzip2 or LZMA, and unpacks to more than it declares or than "
            f"{MAX_TEXT_BYTES // MIB} MiB. Zip it with deflate."
        )


def _sizes_so_far(archive: ZipFile, entry: ZipInfo) -> Iterator[int]:
    raw = copy.copy(entry)
    raw.compress_type, raw.file_size = ZIP_STORED, entry.compress_size
    del raw.CRC  # It is of the unpacked bytes.
    with archive.open(raw) as packed:
        sizes = _bzip2_sizes(packed) if entry.compress_type == ZIP_BZIP2 else _lzma_sizes(packed)
        yield from accumulate(sizes)


def _bzip2_sizes(packed: IO[bytes]) -> Iterator[int]:
    with bz2.open(packed) as unpacked:
        while piece := unpacked.read(MIB):
            yield len(piece)


def _lzma_sizes(packed: IO[bytes]) -> Iterator[int]:
    """Yields unpacked sizes. LZMA shrinks about 7,000 times at most, so a small read is a bound."""
    unpacker = zipfile.LZMADecompressor()  # type: ignore[attr-defined]
    while piece := packed.read(1024):
        yield len(unpacker.decompress(piece))


def _directory_bytes(file: Path | IO[bytes]) -> int:
    """Returns the size of a zip's directory as zipfile itself finds it, or 0 if it is small."""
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
