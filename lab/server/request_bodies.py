"""Waitress spools each body to disk before Django sees the request.

This refuses a body that is over its limit. One that the disk has no room for reaches Django, which
can say so, where waitress would drop the connection without a word.
"""

from contextlib import suppress
from typing import Any

from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

from web.http.body_limits import BodyLimit


class _Spool:
    """Buffers a body. After a failed write it discards it, and raises at whoever reads it."""

    def __init__(self, buffer: OverflowableBuffer) -> None:
        self._buffer = buffer
        self._length = 0
        self._error: OSError | None = None

    def __len__(self) -> int:
        return self._length

    def append(self, data: bytes) -> None:
        self._length += len(data)
        if self._error is None:
            try:
                self._buffer.append(data)
            except OSError as error:
                self._error = OSError(*error.args)
                self.close()

    def getfile(self) -> object:
        return _Unreadable(self._error) if self._error else self._buffer.getfile()

    def close(self) -> None:
        with suppress(OSError):  # Closing tries the failed write once more.
            self._buffer.close()


class _Unreadable:
    def __init__(self, error: OSError) -> None:
        self._error = error

    def read(self, size: int = -1) -> bytes:
        raise self._error

    readline = read


class _Parser(HTTPRequestParser):  # type: ignore[misc]
    _limit: BodyLimit | None = None
    error: object

    def parse_header(self, header_plus: Any) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Spool(self.body_rcv.buf)
            headers = (self.headers.get(name, "") for name in ("AUTHORIZATION", "CONTENT_TYPE"))
            self._limit = BodyLimit(self.path, *headers)

    def received(self, data: bytes) -> int:
        consumed: int = super().received(data)
        if self._limit and not self.error:
            self.error = self._limit.refusal(max(self.content_length, self.body_bytes_received))
            if self.error:
                self.completed, self.expect_continue = True, False
                return len(data)
        return consumed


class SpoolingChannel(HTTPChannel):  # type: ignore[misc]
    parser_class = _Parser

    def handle_close(self) -> None:
        """Answers a body that was cut short. One that stalled is dropped, and so sent again."""
        if self.request and self.socket and not self.requests:
            with suppress(OSError):
                if not self.socket.recv(1):
                    self.socket.send(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
        super().handle_close()
