"""Reads a HAR file as one trace, with a root for each request."""

import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from analysis.formats.left_out import LeftOut
from analysis.traces.assembly import SpanRecord
from analysis.traces.readers.attributes import http_error
from analysis.traces.readers.fields import Fields
from analysis.traces.readers.trace_file import TraceFile, TraceFormat, assembled_file
from analysis.traces.spans import NS_PER_MS, Span, SpanKind

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://(?:[^/?#@]*@)?([^/?#]*))?([^#]*)", re.IGNORECASE)
_PORT = re.compile(r":\d*$")


def is_har(document: JsonValue) -> bool:
    match document:
        case {"log": {"entries": _}}:
            return True
    return False


def read_har(documents: Iterable[tuple[str, JsonValue]], source: str) -> TraceFile:
    """Reads a HAR file. An odd entry is left out with a warning."""
    left_out = LeftOut(source)
    records = (r for where, document in documents for r in _records(document, where, left_out))
    return assembled_file(TraceFormat.HAR, records, source).without(left_out)


def _records(document: JsonValue, where: str, left_out: LeftOut) -> Iterator[SpanRecord]:
    for number, item in enumerate(Fields(document, where).child("log").items("entries"), start=1):
        span = None
        with left_out.if_odd():
            entry = Fields(item, f"{where}, entry {number}")
            request = entry.child("request")
            url = request.required("url")
            # Browsers list inline content too, which is no request.
            if not url.startswith(("data:", "blob:")):
                span = _span(entry, request, url)
        if span:
            yield SpanRecord(span, trace_id="", id="")


def _span(entry: Fields, request: Fields, url: str) -> Span:
    host, route = next(_URL.finditer(url)).groups(default="")
    method = request.required("method").upper()
    response = entry.child("response")
    status = response.text("status")
    unanswered = status in ("0", "-1")
    return Span(
        f"{method} {route.partition('?')[0] or '/'}",
        service=_PORT.sub("", host.lower()),
        kind=SpanKind.CLIENT,
        method=method,
        route=route or "/",
        start_ns=entry.iso_time_ns("startedDateTime") or 0,
        duration_ns=entry.duration_ns("time", NS_PER_MS),
        error=(response.text("_error") or "no response") if unanswered else http_error(status),
        traceparent=_traceparent(request),
    )


def _traceparent(request: Fields) -> str:
    for header in request.items("headers"):
        match header:
            case {"name": str(name), "value": str(value)} if name.lower() == "traceparent":
                return value
    return ""
