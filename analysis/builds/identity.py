"""Tells whether two APKs run the same, though their bytes differ."""

import re
import struct
from pathlib import Path
from typing import IO
from zipfile import ZIP_STORED, ZipInfo

from analysis.fingerprints import fingerprint
from analysis.formats.zips import open_zip

# Since 8.3, the Android Gradle plugin writes the commit's hash into each release build.
_NEVER_RUNS = re.compile(
    r"META-INF/(version-control-info\.textproto|MANIFEST\.MF|[^/]+\.(SF|RSA|DSA|EC))"
)
_LOCAL_HEADER = struct.Struct("<26xHH")
_PAGE_BYTES = 4096


def contents_fingerprint(path: Path) -> str:
    """Hashes an APK's entries and how they are packed, less its signature and its commit's name."""
    with path.open("rb") as file, open_zip(path, path.name) as archive:
        entries = [
            (it.filename, it.CRC, it.file_size, it.compress_type, _is_aligned(file, it))
            for it in archive.infolist()
            if not _NEVER_RUNS.fullmatch(it.filename)
        ]
    return fingerprint(sorted(entries))


def _is_aligned(file: IO[bytes], entry: ZipInfo) -> bool:
    """Whether Android can map it in place, as zipalign arranges."""
    if entry.compress_type != ZIP_STORED:
        return False
    file.seek(max(entry.header_offset, 0))
    header = file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size, b"\0")
    start = entry.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
    return bool(start % (_PAGE_BYTES if entry.filename.endswith(".so") else 4) == 0)
