"""Sends a file that someone else wrote, in a way that no browser runs as one of our pages."""

from typing import IO

from django.http import FileResponse

from web.middleware.content_security import DOWNLOAD_POLICY


def download(file: IO[bytes], name: str) -> FileResponse:
    return FileResponse(
        file,
        as_attachment=True,
        filename="".join(filter(str.isprintable, name)),
        content_type="application/octet-stream",
        headers={"Content-Security-Policy": DOWNLOAD_POLICY},
    )
