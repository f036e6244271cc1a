"""Sends a file that someone else wrote: as a download, or in the ranges that a video needs."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import IO

from django.http import FileResponse, StreamingHttpResponse

from web.middleware.content_security import DOWNLOAD_POLICY

_ONE_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")
_CHUNK_BYTES = 64 * 1024


def download(file: IO[bytes], name: str) -> FileResponse:
    return FileResponse(
        file,
        as_attachment=True,
        filename="".join(filter(str.isprintable, name)),
        content_type="application/octet-stream",
        headers={"Content-Security-Policy": DOWNLOAD_POLICY},
    )


def range_response(
    file: IO[bytes], size: int, range_header: str, content_type: str
) -> StreamingHttpResponse:
    """Streams the bytes that a Range header asks for: all, unless it is a single byte range."""
    wanted = _range_in(range_header, size)
    headers = {"Accept-Ranges": "bytes"}
    if wanted is None:
        wanted, status = range(size), HTTPStatus.OK
    elif wanted:
        status = HTTPStatus.PARTIAL_CONTENT
        headers["Content-Range"] = f"bytes {wanted[0]}-{wanted[-1]}/{size}"
    else:
        status = HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        headers["Content-Range"] = f"bytes */{size}"
    headers["Content-Length"] = str(len(wanted))
    return StreamingHttpResponse(
        _chunks(file, wanted), content_type=content_type, status=status, headers=headers
    )


def _range_in(header: str, size: int) -> range | None:
    found = _ONE_RANGE.fullmatch(header)
    first, last = found.groups() if found else ("", "")
    if not first:
        return range(max(size - int(last), 0), size) if last else None
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


def _chunks(file: IO[bytes], wanted: range) -> Iterator[bytes]:
    with file:
        left = len(wanted)
        if left:
            file.seek(wanted.start)
        while left and (chunk := file.read(min(left, _CHUNK_BYTES))):
            left -= len(chunk)
            yield chunk
