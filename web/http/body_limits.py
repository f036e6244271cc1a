"""Decides whether a request's body may be received, before any of it is on the disk."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus

from django.conf import settings
from django.db import Error, connection
from rest_framework.exceptions import APIException

from analysis.limits import MAX_FIELD_REQUEST_BYTES, MAX_STRANGER_REQUEST_BYTES, MIB
from web.api.common.access import authenticated_field_key, authenticated_token
from web.http.errors import is_for_api
from web.http.healthz import RETRY_SOON
from web.otlp.bodies import TOO_LARGE
from web.otlp.replies import encoded_failure, is_for_otlp


@dataclass(frozen=True)
class BodyRejection:
    status: HTTPStatus
    detail: str
    otlp_content_type: str | None = None
    """Set for an OTLP request, whose reply has the same encoding."""

    def to_response(self, ident: str = "") -> tuple[str, list[tuple[str, str]], bytes]:
        """Returns the status, headers and body, which is waitress's interface for an error."""
        headers = {"Content-Type": "application/json"}
        if self.status is HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        elif self.status is HTTPStatus.SERVICE_UNAVAILABLE:
            headers |= RETRY_SOON
        body = json.dumps({"detail": self.detail}).encode()
        if self.otlp_content_type is not None:
            body, headers["Content-Type"] = encoded_failure(self.detail, self.otlp_content_type)
        return f"{self.status.value} {self.status.phrase}", list(headers.items()), body


class BodyLimit:
    """Checks one request's size: first its Content-Length, and again as a chunked body grows."""

    def __init__(self, path: str, authorization: str, content_type: str) -> None:
        self._content_type = content_type
        self._path = path
        self._authorization = authorization
        self._has_valid_token = False

    def refusal(self, size_bytes: int) -> BodyRejection | None:
        if size_bytes <= MAX_STRANGER_REQUEST_BYTES:
            return None
        if is_for_otlp(self._path):
            return self._otlp_refusal(size_bytes)
        if not is_for_api(self._path):
            limit = f"{MAX_STRANGER_REQUEST_BYTES // 1024} KiB, the limit for a page"
            return _too_large(f"{limit}. Send files to the API, under /api/v1/.")
        if size_bytes > settings.LARGEST_REQUEST_BYTES:
            limit = f"{settings.LARGEST_REQUEST_BYTES // MIB:,} MiB, the limit"
            return _too_large(f"{limit}. Send fewer or smaller files.")
        return None if self._has_valid_token else self._check_token(authenticated_token)

    def _otlp_refusal(self, size_bytes: int) -> BodyRejection | None:
        found: BodyRejection | None = None
        if size_bytes > MAX_FIELD_REQUEST_BYTES:
            found = BodyRejection(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
        elif not self._has_valid_token:
            found = self._check_token(authenticated_field_key)
        return found and replace(found, otlp_content_type=self._content_type)

    def _check_token(self, authenticate: Callable[[str], object]) -> BodyRejection | None:
        try:
            authenticate(self._authorization)
        except APIException as failure:
            return BodyRejection(HTTPStatus(failure.status_code), str(failure.detail))
        except Error:
            detail = "The server cannot reach its database to check the token. Try again soon."
            return BodyRejection(HTTPStatus.SERVICE_UNAVAILABLE, detail)
        finally:
            connection.close()  # Django looks after a connection only within a request.
        self._has_valid_token = True
        return None


def _too_large(limit_and_fix: str) -> BodyRejection:
    return BodyRejection(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The request is over {limit_and_fix}"
    )
