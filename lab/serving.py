"""Runs the whole server in this process: HTTP, the sweep and the explanation worker."""

import errno
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import connection
from django.utils import timezone
from waitress import create_server, wasyncore

from analysis.errors import BadInput
from lab.startup import start_django

logger = logging.getLogger(__name__)

_REPEAT_EVERY_S = 1.0
_THREADS = 8
_LARGEST_REQUEST_BYTES = 8 * 2**30


@contextmanager
def running_server(port: int, host: str = "127.0.0.1") -> Iterator[str]:
    """Starts Django, and yields the base URL once the server answers. Port 0 picks a free one."""
    with _listen(host, port) as listener:
        start_django()
        from web.addresses import remember_server_url

        url = _url_of(host, listener)
        remember_server_url(url)
        with _working(), _answering(listener):
            yield url


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BadInput(
                f"Port {port} is already in use on {host}. Stop what listens there, "
                "or choose another with --port."
            ) from error
        raise BadInput(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Give --host an address of "
            "this machine, and --port a number above 1023."
        ) from error


def _url_of(host: str, listener: socket.socket) -> str:
    name = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
    port = listener.getsockname()[1]
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


@contextmanager
def _answering(listener: socket.socket) -> Iterator[None]:
    from lab.wsgi import application

    channels: dict[int, object] = {}
    server = create_server(
        application,
        map=channels,
        sockets=[listener],
        threads=_THREADS,
        asyncore_use_poll=True,
        max_request_body_size=_LARGEST_REQUEST_BYTES,
        ident="pacegate",
    )
    thread = threading.Thread(target=server.run, name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown()
        # Waitress has no stop: its loop ends when its own thread has closed every channel.
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join()


@contextmanager
def _working() -> Iterator[None]:
    from scheduler.explanation_worker import explain_due
    from scheduler.leases import extend_leases
    from scheduler.sweeping import sweep

    extend_leases(timezone.now())
    # An explanation can take minutes, which leases and other jobs must not wait for.
    with _repeating(explain_due), _repeating(sweep):
        yield


@contextmanager
def _repeating(work: Callable[[datetime], None]) -> Iterator[None]:
    """On a thread of its own, until the exit."""
    stopping = threading.Event()

    def repeat() -> None:
        while not stopping.wait(_REPEAT_EVERY_S):
            try:
                work(timezone.now())
            except Exception:
                logger.exception("%s failed, and will run again", work.__name__)
        connection.close()

    thread = threading.Thread(target=repeat, name=work.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
