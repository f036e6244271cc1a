"""Answers to errors from outside a view: JSON for the API, and text or a page for people."""

from http import HTTPStatus

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults

from web.otlp.replies import encoded_failure, is_for_otlp


def is_for_api(path: str) -> bool:
    return path.startswith("/api/")


def error_response(
    request: HttpRequest, status: HTTPStatus, detail: str, headers: dict[str, str] | None = None
) -> HttpResponse:
    if is_for_otlp(request.path):
        body = encoded_failure(detail, request.content_type)
        return HttpResponse(*body, status=status, headers=headers)
    if is_for_api(request.path):
        return JsonResponse({"detail": detail}, status=status, headers=headers)
    return HttpResponse(detail, "text/plain; charset=utf-8", status=status, headers=headers)


def server_error(request: HttpRequest) -> HttpResponse:
    if is_for_api(request.path):
        detail = "The server failed. Try again; its log has the cause."
        return error_response(request, HTTPStatus.INTERNAL_SERVER_ERROR, detail)
    return defaults.server_error(request)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Renders the 403 page for a form that fails the CSRF check."""
    explanation = (
        "Nothing was changed: the form was out of date, or came from another site. Go back, "
        "reload the page and try again. If it keeps happening, allow cookies, and check that "
        "PACEGATE_PUBLIC_URL on the server is the address in your browser."
    )
    return defaults.permission_denied(request, PermissionDenied(explanation))
