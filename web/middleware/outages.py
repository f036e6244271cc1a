"""Answers 503, which clients retry, while the database, the disk or the bucket is unavailable."""

import errno
import logging
from contextlib import suppress
from http import HTTPStatus

from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from scheduler.database_errors import cause_of, is_transient, is_unstorable
from scheduler.storage import StorageUnavailable
from web.http.errors import error_response
from web.http.healthz import HEALTH_PATH, RETRY_SOON

DISK_IS_FULL = (
    "The server's disk is full. Try again once its admin has made room, "
    "for example with `pacegate retention`."
)
_RETRY_LATER = {"Retry-After": "30"}
logger = logging.getLogger(__name__)

_AWAY = "The server's database is busy or away. Try again in a few seconds."


class DatabaseErrorMiddleware(MiddlewareMixin):
    """Answers 503 while the database is away, and 400 for a value that it cannot hold."""

    def process_view(self, request: HttpRequest, *view: object) -> HttpResponse | None:
        if request.path != HEALTH_PATH:
            # The login check comes next, and what it raises never reaches `process_exception`.
            try:
                connection.cursor().close()
            except DatabaseError as error:
                return self.process_exception(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if is_transient(error):
            logger.warning("Could not answer %r: %s", request.path, cause_of(error))
            return error_response(request, HTTPStatus.SERVICE_UNAVAILABLE, _AWAY, RETRY_SOON)
        if is_unstorable(error):
            detail = f"A value cannot be stored: {cause_of(error)}. Shorten or correct it."
            return error_response(request, HTTPStatus.BAD_REQUEST, detail)
        return None


class StorageErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, StorageUnavailable):
            detail = str(error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            detail = DISK_IS_FULL
            _drop_partial_upload(request)
        else:
            return None
        logger.error("%s", detail)
        return error_response(request, HTTPStatus.SERVICE_UNAVAILABLE, detail, _RETRY_LATER)


def _drop_partial_upload(request: HttpRequest) -> None:
    """Deletes a partial upload now, to free the disk. Django leaves it to garbage collection."""
    for handler in request.upload_handlers:
        with suppress(OSError):  # Closing tries the failed write once more.
            handler.upload_interrupted()
