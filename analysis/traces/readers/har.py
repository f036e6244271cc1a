"""Reads a HAR file as one trace, with a root for each request."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from pydantic import JsonValue

from analysis.traces.assembly import Record
from analysis.traces.readers.attributes import http_error
from analysis.traces.readers.fields import Fields
from analysis.traces.spans import NS_PER_MS, NS_PER_US, Span, SpanKind

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://(?:[^/?#@]*@)?([^/?#]*))?([^#]*)", re.IGNORECASE)
_PORT = re.compile(r":\d*$")
_EPOCH = datetime.fromtimestamp(0, UTC)


def is_har(document: JsonValue) -> bool:
    match document:
        case {"log": {"entries": _}}:
            return True
    return False


def har_records(document: JsonValue, where: str) -> Iterator[Record]:
    for entry in Fields(document, where).child("log").children("entries"):
        request = entry.child("request")
        url = request.required("url")
        # Browsers list inline content too, which is no request.
        if not url.startswith(("data:", "blob:")):
            yield Record(_span(entry, request, url), trace_id="", id="")


def _span(entry: Fields, request: Fields, url: str) -> Span:
    host, route = next(_URL.finditer(url)).groups(default="")
    method = request.required("method").upper()
    response = entry.child("response")
    status = response.text("status")
    unanswered = status in ("0", "-1")
    headers = {h.text("name").lower(): h.text("value") for h in request.children("headers")}
    return Span(
        f"{method} {route.partition('?')[0] or '/'}",
        service=_PORT.sub("", host.lower()),
        kind=SpanKind.CLIENT,
        method=method,
        route=route or "/",
        start_ns=_start_ns(entry),
        duration_ns=entry.duration_ns("time", NS_PER_MS),
        error=(response.text("_error") or "no response") if unanswered else http_error(status),
        traceparent=headers.get("traceparent", ""),
    )


def _start_ns(entry: Fields) -> int:
    if not (text := entry.text("startedDateTime")):
        return 0
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        entry.refuse("startedDateTime", "an ISO 8601 time")
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return since_epoch // timedelta(microseconds=1) * NS_PER_US
