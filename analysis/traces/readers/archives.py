"""Unzips a trace. Newer Jetpack Benchmark writes NAME.perfetto-trace as a zip."""

import io
from pathlib import PurePosixPath

from analysis.errors import BadInput
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_TEXT_BYTES, MIB

_ZIP_MAGIC = b"PK\x03\x04"
_SYSTEM_TRACE = "trace_output.pb"
_FIRST_HEADER_BYTES = 256


def unzipped(data: bytes, source: str) -> list[bytes]:
    """Returns a zip's only file, or the files of Jetpack's zip. Other data gives none."""
    if not data.startswith(_ZIP_MAGIC):
        return []
    try:
        with open_zip(io.BytesIO(data), source) as archive:
            named = ((it, PurePosixPath(it.filename).name.lower()) for it in archive.infolist())
            # macOS adds a `._` file for each one that it zips.
            files = {it: name for it, name in named if not (it.is_dir() or name.startswith("."))}
            if len(files) != 1 and list(files.values()).count(_SYSTEM_TRACE) != 1:
                return []
            if sum(file.file_size for file in files) > MAX_TEXT_BYTES:
                raise BadInput(
                    f"{source} unpacks to more than {MAX_TEXT_BYTES // MIB} MiB, the limit for "
                    "one file. Record less."
                )
            return list(map(archive.read, sorted(files, key=lambda it: files[it] != _SYSTEM_TRACE)))
    except ZIP_DAMAGE:
        if _SYSTEM_TRACE.encode() in data[:_FIRST_HEADER_BYTES].lower():
            raise BadInput(f"{source} is a damaged or cut-off zip. Copy it again.") from None
        return []
