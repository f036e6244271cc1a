"""The page for a form that fails the check against cross-site requests."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.views.defaults import permission_denied


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    explanation = (
        "Nothing was changed: the form was out of date, or came from another site. Go back, "
        "reload the page and try again. If it keeps happening, allow cookies, and check that "
        "PACEGATE_PUBLIC_URL on the server is the address in your browser."
    )
    return permission_denied(request, PermissionDenied(explanation))
