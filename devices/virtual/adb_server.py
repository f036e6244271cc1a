"""A real adb server on a private port, which looks for no USB phone, emulator or mDNS name."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import adbutils

from analysis.errors import BadInput
from devices.virtual.tether import tethered

_SHARED_PORT = 5037
_TIMEOUT_S = 30
_NO_DISCOVERY = {"ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0"}


@dataclass(frozen=True)
class AdbServer:
    """A minimal adb client. adbutils would start another server whenever it finds none."""

    port: int

    @property
    def environment(self) -> dict[str, str]:
        return {"ANDROID_ADB_SERVER_PORT": str(self.port), **_NO_DISCOVERY}

    def connect(self, serial: str, state: str) -> None:
        with self._request(f"host:connect:{serial}"):
            self._wait_for(serial, state)

    def disconnect(self, serial: str) -> None:
        with self._request(f"host:disconnect:{serial}"):
            self._wait_for(serial, None)

    def _wait_for(self, serial: str, state: str | None) -> None:
        """Polls for a state: adb 29 may not tell a tracker that a phone became unauthorised."""
        deadline = time.monotonic() + _TIMEOUT_S
        while (listed := self._states().get(serial)) != state:
            if time.monotonic() > deadline:
                raise TimeoutError(f"adb lists {serial} as {listed}, not as {state}.")
            time.sleep(0.005)

    def _states(self) -> dict[str, str]:
        with self._request("host:devices") as reply:
            if reply.read(4) != b"OKAY":
                raise ConnectionError("The adb server has stopped.")
            listing = reply.read(int(reply.read(4), 16)).decode()
        return dict(line.split("\t") for line in listing.splitlines())

    @contextmanager
    def _request(self, request: str) -> Iterator[BinaryIO]:
        with (
            socket.create_connection(("127.0.0.1", self.port), _TIMEOUT_S) as connection,
            connection.makefile("rb") as replies,
        ):
            connection.sendall(f"{len(request):04x}{request}".encode())
            yield replies


@contextmanager
def private_adb_server(port: int) -> Iterator[AdbServer]:
    """Starts an adb server on that port. Port 0 picks a free one."""
    server = AdbServer(_claim(port))
    command = [_adb_program(), "-P", str(server.port), "server", "nodaemon"]
    # Variables such as ADB_SERVER_SOCKET would point it at another server.
    inherited = {
        name: it for name, it in os.environ.items() if not name.startswith(("ADB_", "ANDROID_"))
    }
    with (
        tempfile.TemporaryDirectory(prefix="pacegate-adb-") as home,
        tethered(command, inherited | {"HOME": home} | _NO_DISCOVERY) as process,
    ):
        _wait_until_listening(process, server.port)
        yield server


def _claim(port: int) -> int:
    if port == _SHARED_PORT:
        raise BadInput(
            f"Port {port} belongs to the adb server that holds your real phones. Choose another."
        )
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno or 0) if isinstance(error, OSError) else "no such port"
        raise BadInput(f"Port {port} cannot be used ({reason}). Choose another.") from None


def _adb_program() -> str:
    try:
        program = shutil.which(str(adbutils.adb_path()))
    except adbutils.AdbError:
        program = None
    if program is None:
        raise BadInput(
            "Virtual phones need the adb program, and none was found. Install Android's "
            "platform-tools and put adb on the PATH, or name it in ADBUTILS_ADB_PATH."
        )
    return program


def _wait_until_listening(process: subprocess.Popen[str], port: int) -> None:
    deadline = time.monotonic() + _TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return socket.create_connection(("127.0.0.1", port), _TIMEOUT_S).close()
        except OSError:
            time.sleep(0.02)
    raise BadInput(f"adb did not start a server on port {port}. Check that `adb version` runs.")
