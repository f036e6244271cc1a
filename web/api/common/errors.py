"""Every error leaves the API as `{"detail": "..."}`: the cause, then the fix."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus

from django.core.exceptions import SuspiciousOperation, TooManyFilesSent
from django.http import Http404
from rest_framework.exceptions import (
    APIException,
    NotFound,
    ParseError,
    UnsupportedMediaType,
    ValidationError,
)
from rest_framework.response import Response
from rest_framework.views import exception_handler

from analysis.errors import BadInput
from analysis.limits import MAX_REQUEST_FILES
from scheduler.jobs.submit import KeyReused


class Conflict(APIException):
    status_code = HTTPStatus.CONFLICT


class Gone(APIException):
    status_code = HTTPStatus.GONE


def error_response(error: Exception, context: dict[str, object]) -> Response | None:
    return exception_handler(_as_api_error(error), context)


def _as_api_error(error: Exception) -> Exception:
    match error:
        case KeyReused():
            return Conflict(str(error))
        case TooManyFilesSent():
            return ParseError(
                f"The request has over {MAX_REQUEST_FILES} files, the limit. "
                "Send mocks as one zip, and samples in fewer files."
            )
        case BadInput() | SuspiciousOperation():
            return ParseError(str(error))
        case ValidationError():
            return ParseError(" ".join(_sentences(error.detail)))
        case Http404():
            return NotFound("There is no such thing in this token's project. Check the address.")
        case UnsupportedMediaType():
            return UnsupportedMediaType("", f"{error.detail} Send a multipart form, as `curl -F`.")
    return error


def _sentences(detail: object, field: str = "") -> Iterator[str]:
    if isinstance(detail, Mapping):
        for name, inner in detail.items():
            yield from _sentences(inner, field or str(name))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, field)
    else:
        yield f"`{field}`: {detail}" if field else str(detail)
