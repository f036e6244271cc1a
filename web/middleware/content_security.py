"""What browsers may do with a reply. A page runs and loads only this server's own files."""

from collections.abc import Callable

from django.http import HttpRequest
from django.http.response import HttpResponseBase

Handler = Callable[[HttpRequest], HttpResponseBase]

PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
DOWNLOAD_POLICY = "default-src 'none'; sandbox"

# Django's own middleware adds nosniff, HSTS, the referrer and opener policies, and X-Frame-Options.
_DEFAULTS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": PAGE_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=(), payment=(), usb=()",
}


def middleware(handle: Handler) -> Handler:
    def handle_with_policy(request: HttpRequest) -> HttpResponseBase:
        response = handle(request)
        for name, value in _DEFAULTS.items():
            response.headers.setdefault(name, value)
        return response

    return handle_with_policy
