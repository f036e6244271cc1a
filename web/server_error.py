"""The answer when the server itself fails: a page for people, and JSON for the API."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api/"):
        detail = "The server failed. Try again; its log has the cause."
        return JsonResponse({"detail": detail}, status=500)
    return defaults.server_error(request)
