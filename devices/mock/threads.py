"""Runs the mock server, or the recorder, in a thread of this process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from analysis.errors import BadInput
from devices.mock.server import LoopbackServer, MockServer

Server = TypeVar("Server", bound=LoopbackServer)


@contextmanager
def running(bind: Callable[[int], Server], port: int) -> Iterator[Server]:
    try:
        server = bind(port)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on port {port}: {error.strerror}. "
            "Choose another port, or stop the program that has this one."
        ) from error
    thread = threading.Thread(target=server.run, name="mock server", daemon=True)
    thread.start()
    try:
        yield server
    finally:
        if not server.stopped:
            server.stop()
        thread.join()


@contextmanager
def serving(bundle: bytes, port: int = 0) -> Iterator[int]:
    """Serves the bundle on loopback, and yields the port. Port 0 picks a free one."""
    with running(lambda port: MockServer(bundle, port), port) as server:
        yield server.port
