"""Answers 503, which every client retries, while the disk is full or the bucket is away."""

import errno
import logging
from contextlib import suppress
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin

from scheduler.storage import StorageUnavailable

logger = logging.getLogger(__name__)

DISK_IS_FULL = (
    "The server's disk is full. Try again once its admin has made room, "
    "for example with `pacegate retention`."
)


class StorageOutages(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, StorageUnavailable):
            detail = str(error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            detail = DISK_IS_FULL
            _drop_partial_upload(request)
        else:
            return None
        logger.error("%s", detail)
        response = (
            JsonResponse({"detail": detail})
            if request.path.startswith("/api/")
            else HttpResponse(detail, content_type="text/plain; charset=utf-8")
        )
        response.status_code = HTTPStatus.SERVICE_UNAVAILABLE
        response["Retry-After"] = "30"
        return response


def _drop_partial_upload(request: HttpRequest) -> None:
    """Django leaves it to the garbage collector, and it has the disk's last free space."""
    for handler in request.upload_handlers:
        with suppress(OSError):  # Closing tries the failed write once more.
            handler.upload_interrupted()
