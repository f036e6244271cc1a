"""Reads OpenTelemetry's OTLP JSON, including the forms that Tempo and Jaeger's v3 API give."""

import base64
from collections.abc import Iterator
from contextlib import suppress

from pydantic import JsonValue

from analysis.traces.assembly import SpanRecord
from analysis.traces.readers.attributes import apply_tags, kind_named
from analysis.traces.readers.fields import Fields, elapsed_ns
from analysis.traces.spans import Span

_WRAPPERS = ("result", "trace")
_RESOURCE_KEYS = ("resourceSpans", "batches")
_SCOPE_KEYS = ("scopeSpans", "instrumentationLibrarySpans")
_KIND_NUMBERS = {"2": "server", "3": "client", "4": "producer", "5": "consumer"}
_ERROR_CODES = ("2", "2.0", "STATUS_CODE_ERROR")


def is_otlp(document: JsonValue) -> bool:
    document = _unwrapped(document[0] if isinstance(document, list) and document else document)
    return isinstance(document, dict) and any(key in document for key in _RESOURCE_KEYS)


def otlp_records(document: JsonValue, where: str) -> Iterator[SpanRecord]:
    """Yields a document's spans. A collector's lines of metrics and logs have none."""
    # `jq --slurp` makes an array of the lines.
    requests = document if isinstance(document, list) else [document]
    listed = (Fields(_unwrapped(request), where) for request in requests)
    for resource in (it for request in listed for it in _children(request, _RESOURCE_KEYS)):
        service = _attributes(resource.child("resource")).get("service.name", "")
        for scope in _children(resource, _SCOPE_KEYS):
            for span in scope.children("spans"):
                yield _record(span, service)


def _unwrapped(document: JsonValue) -> JsonValue:
    if isinstance(document, dict):
        return next((document[key] for key in _WRAPPERS if key in document), document)
    return document


def _children(fields: Fields, keys: tuple[str, ...]) -> Iterator[Fields]:
    return (child for key in keys for child in fields.children(key))


def _record(fields: Fields, service: str) -> SpanRecord:
    start_ns = fields.time_ns("startTimeUnixNano")
    kind, status = fields.text("kind").removesuffix(".0"), fields.child("status")
    span = Span(
        fields.name("name"),
        service=service,
        kind=kind_named(_KIND_NUMBERS.get(kind, kind)),
        start_ns=start_ns or 0,
        duration_ns=elapsed_ns(start_ns, fields.time_ns("endTimeUnixNano")),
        error=(status.text("message") or "error") if status.text("code") in _ERROR_CODES else "",
    )
    trace_id = _id(fields.required("traceId"))
    parent = _id(fields.text("parentSpanId"))
    links = (link for link in fields.children("links") if _id(link.text("traceId")) == trace_id)
    return SpanRecord(
        apply_tags(span, _attributes(fields)),
        trace_id,
        _id(fields.required("spanId")),
        parents=(parent,) if parent.strip("0") else (),
        follows_from=tuple(_id(link.text("spanId")) for link in links),
        timed=start_ns is not None,
    )


def _attributes(fields: Fields) -> dict[str, str]:
    """Returns attributes as text. Each value is an object with one field, named for its type."""
    return {
        attribute.text("key"): str(value)
        for attribute in fields.children("attributes")
        for value in attribute.child("value").values.values()
    }


def _id(text: str) -> str:
    """Returns an id in hex. Protobuf's own JSON has base64, which pads both 8 and 16 bytes."""
    if text.endswith("="):
        with suppress(ValueError):
            return base64.b64decode(text, altchars=b"-_").hex()
    return text.lower()
