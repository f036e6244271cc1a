"""Termux's Python. The only file that it runs is an exact copy of our own mock server."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devices import mock
from devices.virtual.programs.options import number
from devices.virtual.system.network import connect_to_host
from devices.virtual.system.process import Exit, Process, Task, Wait
from devices.virtual.tether import tethered

_MOCK_SERVER = Path(mock.__file__).with_name("server.py")
_LISTENING = "listening on "


def python3(process: Process) -> Task:
    files = process.android.files
    match [word for word in process.arguments if word != "-B"]:
        case ["--version" | "-V"]:
            process.write("Python 3.12.11\n")
            return 0
        case [script, bundle, "--port", port]:
            if files.read(process.path(script), process.uid) == _MOCK_SERVER.read_bytes():
                content = files.read(process.path(bundle), process.uid)
                return (yield from _serve(process, content, number(process, port)))
    raise Exit("python3: a virtual phone runs no file but Pacegate's own mock server.", 2)


def _serve(process: Process, bundle: bytes, port: int) -> Task:
    network = process.android.network
    port = port or network.free_port()
    if network.is_taken(port):
        raise Exit(f"Cannot serve on port {port}: Address already in use")
    with _real_server(bundle) as (server, host_port):
        network.listeners[port] = lambda: connect_to_host(host_port)
        try:
            process.write(f"{_LISTENING}{port}\n")
            yield Wait(lambda: server.poll() is not None)
        finally:
            del network.listeners[port]
    return server.returncode


@contextmanager
def _real_server(bundle: bytes) -> Iterator[tuple[subprocess.Popen[str], int]]:
    with tempfile.TemporaryDirectory(prefix="pacegate-termux-") as folder:
        path = Path(folder, "bundle")
        path.write_bytes(bundle)
        command = [sys.executable, "-I", "-S", str(_MOCK_SERVER), str(path), "--port", "0"]
        with tethered(command, output=subprocess.PIPE) as server:
            assert server.stdout is not None
            first_line = server.stdout.readline()
            if not first_line.startswith(_LISTENING):
                raise Exit((first_line + server.stdout.read()).rstrip())
            yield server, int(first_line.removeprefix(_LISTENING))
