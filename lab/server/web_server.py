"""Runs the server: in this process through waitress, or in several through gunicorn."""

import errno
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.utils import timezone
from waitress import create_server, wasyncore

from analysis.errors import BadInput
from lab.server.startup import check_what_is_shared, start_django

_THREADS = 8
_CONNECTIONS = 400
"""Each agent and each waiting pipeline keeps one open. Windows can watch 512 sockets."""


@contextmanager
def running_server(port: int, host: str = "127.0.0.1") -> Iterator[str]:
    """Starts Django, and yields the base URL once the server answers. Port 0 picks a free one."""
    with _listen(host, port) as listener:
        url = _prepare(host, listener)
        from lab.server.threads import background_work

        with background_work(), _answering(listener):
            yield url


def serve(port: int, host: str, workers: int, announce: Callable[[str], None]) -> None:
    """Until a signal ends it."""
    if workers == 1:
        with running_server(port, host) as url:
            # Waitress spools uploads there, and /tmp is often memory.
            tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)
            announce(url)
            threading.Event().wait()
    elif sys.platform == "win32":
        raise BadInput("Windows cannot serve from several processes. Leave out --workers.")
    else:
        with _listen(host, port) as listener:
            announce(_prepare(host, listener))
            from lab.server.gunicorn import Gunicorn

            Gunicorn(listener, workers).run()


def _prepare(host: str, listener: socket.socket) -> str:
    start_django()
    from scheduler.dispatch.leases import extend_leases
    from scheduler.tasks.heartbeats import record_server_pulse
    from web.http.links import remember_server_url

    check_what_is_shared()
    extend_leases(timezone.now())
    record_server_pulse(timezone.now())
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
def _answering(listener: socket.socket) -> Iterator[None]:
    from lab.server.request_bodies import SpoolingChannel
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
        clear_untrusted_proxy_headers=False,  # web.proxies decides whom to believe.
        ident="pacegate",
    )
    server.channel_class = SpoolingChannel
    thread = threading.Thread(target=server.run, name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown()
        # Waitress has no stop: its loop ends when its own thread has closed every channel.
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join()
