"""What a file descriptor can point at."""

import errno
import os
from collections.abc import Callable


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def os_error(number: int, path: str | None = None) -> OSError:
    return OSError(number, os.strerror(number), path)


class Stream:
    """Bytes that wait to be read. As it stands, a file that was opened for reading."""

    def __init__(self, content: bytes = b"") -> None:
        self.unread = bytearray(content)
        self.expects_more = False  # Set while the host may still send some.

    def write(self, content: bytes) -> None:
        raise os_error(errno.EBADF)

    def take(self, count: int) -> bytes:
        taken = bytes(self.unread[:count])
        del self.unread[:count]
        return taken


class Pipe(Stream):
    def write(self, content: bytes) -> None:
        self.unread += content


class Sink(Stream):
    """Hands what is written to a file, or to the host."""

    def __init__(self, receive: Callable[[bytes], None]) -> None:
        super().__init__()
        self._receive = receive

    def write(self, content: bytes) -> None:
        self._receive(content)


def null() -> Stream:
    return Sink(lambda _: None)
