"""Runs the server through waitress, in this process or in several."""

import errno
import gc
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils import timezone
from waitress import create_server, wasyncore

from analysis.errors import BadInput
from lab.server.processes import serve_from_processes
from lab.server.startup import check_what_is_shared, start_django

_THREADS = 16
_FINISH_WITHIN_S = 30
_CONNECTIONS = 400
"""Each agent and each waiting pipeline keeps one open. Windows can watch 512 sockets."""


@contextmanager
def running_server(port: int, host: str = "127.0.0.1") -> Iterator[str]:
    """Starts Django, and yields the base URL once the server answers. Port 0 picks a free one."""
    with _listen(host, port) as listener:
        url = _prepare(host, listener)
        with _serving(listener):
            yield url


def serve(port: int, host: str, workers: int, announce: Callable[[str], None]) -> None:
    """Serves until a signal ends it."""
    if workers > 1 and sys.platform == "win32":
        raise BadInput("Windows cannot serve from several processes. Leave out --workers.")
    with _listen(host, port) as listener:
        url = _prepare(host, listener)
        # Waitress spools uploads there, and /tmp is often memory.
        tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)
        import_module(settings.ROOT_URLCONF)
        gc.freeze()  # Or each full collection walks all that was imported, while requests wait.
        announce(url)
        connection.close()  # Forked processes must not inherit it.
        if workers > 1:
            serve_from_processes(_serving, listener, workers)
        else:
            with _serving(listener):
                threading.Event().wait()


def _prepare(host: str, listener: socket.socket) -> str:
    start_django()
    from scheduler.dispatch.leases import extend_leases
    from scheduler.tasks.heartbeats import record_server_heartbeat
    from web.http.links import remember_server_url

    check_what_is_shared()
    extend_leases(timezone.now())
    record_server_heartbeat(timezone.now())
    url = _url_of(host, listener)
    remember_server_url(url)
    return url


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
def _serving(listener: socket.socket) -> Iterator[None]:
    from lab.server.request_bodies import SpoolingChannel
    from lab.server.threads import background_work
    from lab.wsgi import application

    channels: dict[int, object] = {}
    server = create_server(
        application,
        map=channels,
        sockets=[listener],
        threads=_THREADS,
        asyncore_use_poll=True,
        connection_limit=_CONNECTIONS,
        max_request_body_size=sys.maxsize,  # SpoolingChannel refuses, and says why.
        clear_untrusted_proxy_headers=False,  # web.middleware.proxies decides that.
        ident="pacegate",
    )
    server.channel_class = SpoolingChannel
    thread = threading.Thread(target=server.run, name="http", daemon=True)
    with background_work():
        thread.start()
        try:
            yield
        finally:
            server.accepting = False
            deadline = time.monotonic() + _FINISH_WITHIN_S
            while time.monotonic() < deadline and not _hang_up_on_idle(server):
                time.sleep(0.05)
            server.task_dispatcher.shutdown()
            _end_loop(server, channels)
            thread.join()


def _end_loop(server: Any, channels: dict[int, object]) -> None:
    """Waitress has no stop: its loop ends when its own thread has closed every channel."""
    pulled = threading.Event()

    def close_all() -> None:
        # An earlier pull can run this at once, while the trigger has yet to be written to.
        pulled.wait()
        wasyncore.close_all(channels)

    server.trigger.pull_trigger(close_all)
    pulled.set()


def _hang_up_on_idle(server: Any) -> bool:
    """Returns whether no connection is left."""

    def hang_up() -> None:
        for channel in list(server.active_channels.values()):
            if not (channel.request or channel.requests or channel.total_outbufs_len):
                channel.handle_close()

    server.trigger.pull_trigger(hang_up)
    return not server.active_channels
