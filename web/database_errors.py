"""Answers 503 while the database is away, and 400 for a value that it cannot hold."""

import logging
from http import HTTPStatus

from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin

from scheduler.database_errors import cause_of, is_passing, is_unstorable
from web.health import HEALTH_PATH, RETRY_SOON

logger = logging.getLogger(__name__)

_AWAY = "The server's database is busy or away. Try again in a few seconds."


class DatabaseErrorMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: object) -> HttpResponse | None:
        if request.path != HEALTH_PATH:
            # The login check comes next, and what it raises never reaches `process_exception`.
            try:
                connection.cursor().close()
            except DatabaseError as error:
                return self.process_exception(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if is_passing(error):
            logger.warning("Could not answer %r: %s", request.path, cause_of(error))
            return _refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, _AWAY, RETRY_SOON)
        if is_unstorable(error):
            detail = f"A value cannot be stored: {cause_of(error)}. Shorten or correct it."
            return _refusal(request, HTTPStatus.BAD_REQUEST, detail)
        return None


def _refusal(
    request: HttpRequest, status: HTTPStatus, detail: str, headers: dict[str, str] | None = None
) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status, headers=headers)
    return HttpResponse(detail, "text/plain; charset=utf-8", status=status, headers=headers)
