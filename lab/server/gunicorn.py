"""Serves from several processes, through gunicorn."""

import errno
import gc
import logging
import socket
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from http import HTTPStatus
from importlib import import_module
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.db import connection
from gunicorn.app.base import BaseApplication

from lab.server.threads import background_work
from lab.wsgi import application
from web.http.body_limits import BodyLimit, Refusal
from web.middleware.storage_errors import DISK_IS_FULL

logger = logging.getLogger(__name__)

_THREADS = 16
"""An upload holds one until it has arrived, and polls must still find one free."""
_STALLED_AFTER_S = 120
_CHUNK_BYTES = 2**16
_IN_MEMORY_BYTES = 2**20
_CUT_SHORT = Refusal(HTTPStatus.BAD_REQUEST, "The request was cut short. Send it again.")
_STALLED = Refusal(HTTPStatus.REQUEST_TIMEOUT, "The request stopped arriving. Send it again.")


class Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, workers: int) -> None:
        connection.close()  # The processes must not inherit it.
        import_module(settings.ROOT_URLCONF)
        gc.freeze()  # Or each full collection walks all that was imported, while requests wait.
        threads = ExitStack()
        self._options: dict[str, Any] = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "gthread",
            "threads": _THREADS,
            "keepalive": 75,  # Longer than a proxy's usual minute, so that the proxy hangs up.
            "timeout": 120,
            "graceful_timeout": 30,
            "forwarded_allow_ips": "",  # web.proxies decides whom to believe.
            "control_socket_disable": True,
            "loglevel": "warning",
            "errorlog": None,  # LOGGING handles it, and keeps sign-in links out.
            "post_worker_init": lambda worker: threads.enter_context(background_work()),
            "worker_exit": lambda arbiter, worker: threads.close(),
        }
        super().__init__()

    def load_config(self) -> None:
        # Older releases have no control socket.
        for name in self._options.keys() & self.cfg.settings.keys():
            self.cfg.set(name, self._options[name])

    def load(self) -> WSGIApplication:
        return _with_whole_body


def _with_whole_body(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """As under waitress. Django would take a chunked body for empty, and a cut one for whole."""
    environ["gunicorn.socket"].settimeout(_STALLED_AFTER_S)
    folder = str(settings.FILE_UPLOAD_TEMP_DIR)
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=folder) as body:
        promised = int(environ.get("CONTENT_LENGTH") or 0)
        limit = BodyLimit(environ["PATH_INFO"], environ.get("HTTP_AUTHORIZATION", ""))
        if refusal := _receive(environ["wsgi.input"].read, promised, limit, body):
            status, headers, content = refusal.to_response()
            start_response(status, [*headers, ("Content-Length", str(len(content)))])
            return [content]
        environ.update({"CONTENT_LENGTH": str(body.tell()), "wsgi.input": body})
        body.seek(0)
        return application(environ, start_response)


def _receive(
    read: Callable[[int], bytes], promised: int, limit: BodyLimit, body: IO[bytes]
) -> Refusal | None:
    try:
        while not (refusal := limit.refusal(max(promised, body.tell()))):
            if not body.write(read(_CHUNK_BYTES)):
                return _CUT_SHORT if body.tell() < promised else None
    except TimeoutError:
        return _STALLED
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        logger.error("Cannot take an upload: %s", error.strerror)
        return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, DISK_IS_FULL)
    return refusal
