"""Limits how fast one token, or one address with no valid token, may call.

Each process counts for itself, in memory, so a flood costs the database nothing.
"""

import math
import threading
import time
from collections import OrderedDict
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from web.accounts.login_limits import network_of
from web.accounts.tokens import digest_of
from web.api.common.access import bearer_secret
from web.http.errors import error_response
from web.http.healthz import HEALTH_PATH
from web.middleware.content_security import Handler
from web.otlp.replies import is_for_otlp

_MINUTE_S = 60
_MOST_CALLERS = 20_000


class TokenBuckets:
    """A token bucket of one minute's requests for each caller. The least recent are evicted."""

    def __init__(self, per_minute: int, most_callers: int = _MOST_CALLERS) -> None:
        self.per_minute = per_minute
        self._most_callers = most_callers
        self._left: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, caller: str) -> bool:
        return caller in self._left

    def spend(self, caller: str, now_s: float, requests: int = 1) -> int:
        """Takes requests from a bucket and returns 0, or takes none and returns seconds to wait."""
        per_s = self.per_minute / _MINUTE_S
        with self._lock:
            left, at_s = self._left.get(caller, (self.per_minute, now_s))
            left = min(left + max(now_s - at_s, 0) * per_s, self.per_minute)
            wait_s = max(math.ceil((requests - left) / per_s), 0)
            self._left[caller] = left if wait_s else left - requests, max(now_s, at_s)
            self._left.move_to_end(caller)
            if len(self._left) > self._most_callers:
                self._left.popitem(last=False)
        return wait_s

    def forget(self, caller: str) -> None:
        with self._lock:
            self._left.pop(caller, None)


def middleware(handle: Handler) -> Handler:
    """Rate-limits by address, and by token once a request has shown the token to be valid."""
    tokens = TokenBuckets(settings.TOKEN_REQUESTS_PER_MINUTE)
    addresses = TokenBuckets(settings.ADDRESS_REQUESTS_PER_MINUTE)

    def handle_within_limits(request: HttpRequest) -> HttpResponseBase:
        secret = bearer_secret(request.headers.get("Authorization", ""))
        token, now_s = digest_of(secret), time.monotonic()
        # A field key is shared by every phone, so one of them must not use up its requests.
        is_field = is_for_otlp(request.path)
        if token in tokens and not is_field:
            if wait_s := tokens.spend(token, now_s):
                return _too_many_requests(request, "with this token", tokens, wait_s)
            response = handle(request)
            if response.status_code == HTTPStatus.UNAUTHORIZED:
                tokens.forget(token)
            return response
        # Counted apart, so that a flood of pages stops neither a new agent nor a health check.
        kind = "health" if request.path == HEALTH_PATH else "token" if secret else "page"
        kind = "field" if is_field else kind
        address = f"{kind} {network_of(request.META.get('REMOTE_ADDR', ''))}"
        if wait_s := addresses.spend(address, now_s):
            return _too_many_requests(request, "from this address", addresses, wait_s)
        response = handle(request)
        if getattr(request, "auth", None) and not is_field:  # The API's authentication sets it.
            addresses.spend(address, now_s, -1)
            tokens.spend(token, now_s)
        return response

    return handle_within_limits


def _too_many_requests(
    request: HttpRequest, whose: str, limit: TokenBuckets, wait_s: int
) -> HttpResponse:
    detail = (
        f"More than {limit.per_minute:,} requests a minute came {whose}, which is the limit. "
        f"Wait {wait_s} s, and call less often."
    )
    headers = {"Retry-After": str(wait_s)}
    return error_response(request, HTTPStatus.TOO_MANY_REQUESTS, detail, headers)
