"""HTTP over one kept connection. httpx would take as much CPU as the server that is measured."""

import asyncio
import json
import time
from collections.abc import Mapping
from typing import NamedTuple

_BOUNDARY = "b1f0c6e2d97a4358"
_TIMEOUT_S = 30
"""An agent's, for a poll."""

Fields = Mapping[str, str | tuple[str, bytes]]


class Call(NamedTuple):
    kind: str
    ended_s: float
    took_s: float
    status: int | None
    """None if there was no answer in time."""


class Line:
    """For one call at a time. Each is added to `calls`, and returns None unless it succeeded."""

    def __init__(self, port: int, token: str, calls: list[Call]) -> None:
        self._port, self._token, self._calls = port, token, calls
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def get(self, kind: str, route: str) -> bytes | None:
        return await self._call(kind, f"GET /api/v1/{route}", "", b"")

    async def post_json(self, kind: str, route: str, document: object) -> bytes | None:
        headers, body = "Content-Type: application/json\r\n", json.dumps(document).encode()
        return await self._call(kind, f"POST /api/v1/{route}", headers, body)

    async def post_form(self, kind: str, route: str, fields: Fields, key: str = "") -> bytes | None:
        headers = f"Content-Type: multipart/form-data; boundary={_BOUNDARY}\r\n"
        headers += f"Idempotency-Key: {key}\r\n" if key else ""
        body = b"".join(map(_part, fields, fields.values())) + f"--{_BOUNDARY}--\r\n".encode()
        return await self._call(kind, f"POST /api/v1/{route}", headers, body)

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None

    async def _call(self, kind: str, target: str, headers: str, body: bytes) -> bytes | None:
        head = (
            f"{target} HTTP/1.1\r\nHost: 127.0.0.1:{self._port}\r\n{headers}"
            f"Authorization: Bearer {self._token}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        started_s = time.monotonic()
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                status, answer = await self._exchange(head.encode() + body)
        except (OSError, EOFError):
            self.close()
            status, answer = None, b""
        self._calls.append(Call(kind, time.monotonic(), time.monotonic() - started_s, status))
        return answer if status in (200, 201) else None

    async def _exchange(self, request: bytes) -> tuple[int, bytes]:
        if self._streams is None or self._streams[0].at_eof():
            self.close()
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        writer.write(request)
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        answer = await reader.readexactly(int(headers["content-length"]))
        if headers.get("connection") == "close":
            self.close()
        return int(first.split()[1]), answer


def _part(name: str, value: str | tuple[str, bytes]) -> bytes:
    file, content = (
        (f'; filename="{value[0]}"', value[1]) if isinstance(value, tuple) else ("", value.encode())
    )
    head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n'
    return head.encode() + content + b"\r\n"
