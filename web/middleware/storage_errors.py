"""Answers 503, which every client retries, while the disk is full or the bucket is away."""

import errno
import logging
from contextlib import suppress
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from scheduler.storage import StorageUnavailable
from web.http.errors import error_response

logger = logging.getLogger(__name__)

DISK_IS_FULL = (
    "The server's disk is full. Try again once its admin has made room, "
    "for example with `pacegate retention`."
)
_RETRY_LATER = {"Retry-After": "30"}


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
