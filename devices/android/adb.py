"""All adb calls to a phone. Every call has a deadline, and every failure is a `LabFault`.

adbutils opens the connections. Its shell and push are not used: their time-outs hold for each
read and not for the whole, a dropped phone reads as success, and push ignores short writes.
"""

import socket
import stat
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import IO

from adbutils import AdbClient, AdbConnection, AdbError

from devices.protocol.faults import LabFault, Stopped

_STDOUT, _STDERR, _EXIT = 1, 2, 3
_SYNC_CHUNK_BYTES = 64 * 1024
_STOP_CHECK_S = 0.25


@dataclass(frozen=True)
class Deadlines:
    command_s: float = 75
    """Just above the 70 s for which Magisk may wait on its prompt."""
    install_s: float = 900
    """For a transfer, an install or a compilation."""


@dataclass(frozen=True)
class Output:
    exit_code: int
    raw: bytes
    errors: str

    @property
    def text(self) -> str:
        return _as_text(self.raw)

    @property
    def everything(self) -> str:
        return (self.text + self.errors).strip()


@dataclass(frozen=True)
class Exchange:
    """A shell script with its output, or another request, such as `push PATH`."""

    request: str
    output: Output | None = None
    failure: str = ""


class CommandTimeout(LabFault):
    """A command was still running at its deadline."""

    def __init__(self, message: str, output_so_far: str) -> None:
        super().__init__(message)
        self.output_so_far = output_so_far


class Adb:
    def __init__(
        self,
        client: AdbClient,
        serial: str,
        deadlines: Deadlines | None = None,
        transcribe: Callable[[Exchange], None] = lambda exchange: None,
    ) -> None:
        self.client = client
        self.serial = serial
        self.deadlines = deadlines or Deadlines()
        self._transcribe = transcribe

    def shell(self, script: str, timeout_s: float, stop: Event | None = None) -> Output:
        """Runs a script. With `stop`, it is abandoned as soon as that is set."""
        streams = {_STDOUT: bytearray(), _STDERR: bytearray()}
        with (
            self._transcribing_failure(script),
            self._service(f"shell,v2,raw:{script}", "running a command") as connection,
        ):
            reader = _SocketReader(connection.conn, timeout_s, stop)
            try:
                while True:
                    kind, size = struct.unpack("<BI", reader.read(5))
                    payload = reader.read(size)
                    if kind == _EXIT:
                        break
                    streams.get(kind, bytearray()).extend(payload)
            except TimeoutError:
                message = f"{self.serial} did not finish a command within {timeout_s:g} s."
                raise CommandTimeout(message, _as_text(streams[_STDOUT])) from None
        output = Output(payload[0], bytes(streams[_STDOUT]), _as_text(streams[_STDERR]))
        self._transcribe(Exchange(script, output))
        return output

    def push(self, source: IO[bytes], path: str) -> None:
        with (
            self._transcribing(f"push {path}"),
            self._service("sync:", f"receiving {path}") as connection,
        ):
            channel = connection.conn
            reader = _SocketReader(channel, self.deadlines.install_s)
            channel.sendall(_sync_packet(b"SEND", f"{path},{stat.S_IFREG | 0o644}".encode()))
            while chunk := source.read(_SYNC_CHUNK_BYTES):
                channel.sendall(_sync_packet(b"DATA", chunk))
            channel.sendall(b"DONE" + struct.pack("<I", int(time.time())))
            _read_sync_reply(reader)

    def pull(self, path: str, target: IO[bytes]) -> None:
        with (
            self._transcribing(f"pull {path}"),
            self._service("sync:", f"sending {path}") as connection,
        ):
            reader = _SocketReader(connection.conn, self.deadlines.install_s)
            connection.conn.sendall(_sync_packet(b"RECV", path.encode()))
            while (chunk := _read_sync_reply(reader)) is not None:
                target.write(chunk)

    @contextmanager
    def connect(self, port: int) -> Iterator[socket.socket]:
        """Opens a connection to a port of the phone's loopback."""
        with self._service(f"tcp:{port}", f"answering on port {port}") as connection:
            yield connection.conn

    def reverse(self, phone_port: int, host_port: int) -> None:
        """Leads a port of the phone's loopback, and of no other interface, to one of the host's.

        From Android 11, adbd listens for a plain `tcp:PORT` on every interface. It has taken
        `tcp:localhost:PORT` since Android 8, though the adb command refuses to send that.
        """
        self.remove_reverse(phone_port)  # adbd would not replace one of the other spelling.
        request = f"reverse:forward:tcp:localhost:{phone_port};tcp:{host_port}"
        with (
            self._transcribing(f"reverse tcp:localhost:{phone_port}"),
            self._service(request, f"forwarding port {phone_port}") as connection,
        ):
            connection.check_okay()

    def remove_reverse(self, phone_port: int) -> None:
        # From Android 10, adbd files a listener under `tcp:PORT`, however it was asked for. The
        # host's adb server knows it by the spelling that was sent.
        for name in (f"tcp:{phone_port}", f"tcp:localhost:{phone_port}"):
            with self._service(f"reverse:killforward:{name}", f"releasing {name}") as connection:
                # FAIL means that there was none: a reconnect drops them all.
                connection.read_exact(4)

    @contextmanager
    def _transcribing(self, request: str) -> Iterator[None]:
        with self._transcribing_failure(request):
            yield
        self._transcribe(Exchange(request))

    @contextmanager
    def _transcribing_failure(self, request: str) -> Iterator[None]:
        try:
            yield
        except LabFault as fault:
            self._transcribe(Exchange(request, failure=str(fault)))
            raise

    @contextmanager
    def _service(self, request: str, doing: str) -> Iterator[AdbConnection]:
        try:
            connection = self.client.make_connection(timeout=self.deadlines.command_s)
            # Closing the socket itself skips the 10 ms that adbutils sleeps on each close.
            with connection.conn:
                for command in (f"host:transport:{self.serial}", request):
                    connection.send_command(command)
                    connection.check_okay()
                yield connection
        except (AdbError, OSError, EOFError, subprocess.TimeoutExpired) as error:
            reason = str(error).partition("\n")[0]
            raise LabFault(f"{self.serial} failed while {doing}: {reason}.") from error


class _SocketReader:
    """Reads exact sizes, against one deadline for all of them."""

    def __init__(self, channel: socket.socket, timeout_s: float, stop: Event | None = None) -> None:
        self._channel = channel
        self._deadline = time.monotonic() + timeout_s
        self._stop = stop

    def read(self, size: int) -> bytes:
        data = bytearray()
        self._channel.settimeout(_STOP_CHECK_S)
        while len(data) < size:
            if self._stop is not None and self._stop.is_set():
                raise Stopped
            if time.monotonic() > self._deadline:
                raise TimeoutError("timed out")
            try:
                chunk = self._channel.recv(size - len(data))
            except TimeoutError:
                continue
            if not chunk:
                raise EOFError("the connection dropped")
            data += chunk
        return bytes(data)


def _sync_packet(verb: bytes, payload: bytes) -> bytes:
    return verb + struct.pack("<I", len(payload)) + payload


def _read_sync_reply(reader: _SocketReader) -> bytes | None:
    """Returns the next chunk of the file, or None at its end."""
    verb, size = struct.unpack("<4sI", reader.read(8))
    if verb == b"FAIL":
        raise AdbError(_as_text(reader.read(size)))
    return reader.read(size) if verb == b"DATA" else None


def _as_text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace").replace("\r", "")
