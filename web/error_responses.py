"""An error's answer from outside a view: JSON for the API, and plain text for a page."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse


def is_for_api(path: str) -> bool:
    return path.startswith("/api/")


def error_response(
    request: HttpRequest, status: HTTPStatus, detail: str, headers: dict[str, str] | None = None
) -> HttpResponse:
    if is_for_api(request.path):
        return JsonResponse({"detail": detail}, status=status, headers=headers)
    return HttpResponse(detail, "text/plain; charset=utf-8", status=status, headers=headers)
