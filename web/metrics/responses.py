"""Counts HTTP responses in memory, for the server's heartbeat to add to the tallies."""

import threading
from collections import Counter

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from scheduler.models.tallies import Tally, tally
from web.middleware.content_security import Handler

AREAS = {"agent": "/api/v1/agent/", "api": "/api/", "pages": ""}
STATUSES = ("2xx", "3xx", "4xx", "5xx")

_unsaved: Counter[tuple[str, str]] = Counter()
_lock = threading.Lock()


def middleware(handle: Handler) -> Handler:
    def handle_and_count(request: HttpRequest) -> HttpResponseBase:
        response = handle(request)
        area = next(name for name, start in AREAS.items() if request.path.startswith(start))
        with _lock:
            _unsaved[area, f"{response.status_code // 100}xx"] += 1
        return response

    return handle_and_count


def save_responses() -> None:
    """Saves the counts. While the database is away they stay in memory, so none is lost."""
    with _lock:
        counts = +_unsaved
    for (area, status), count in counts.items():
        tally(Tally.Of.RESPONSES, area, status, count)
        with _lock:
            _unsaved[area, status] -= count
