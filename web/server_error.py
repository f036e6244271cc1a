"""The answer when the server itself fails: a page for people, and JSON for the API."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults

from web.error_responses import is_for_api


def server_error(request: HttpRequest) -> HttpResponse:
    if is_for_api(request.path):
        detail = "The server failed. Try again; its log has the cause."
        return JsonResponse({"detail": detail}, status=500)
    return defaults.server_error(request)
