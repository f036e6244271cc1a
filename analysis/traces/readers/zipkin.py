"""Reads Zipkin v2 JSON: a list of spans, or a list of such lists."""

from collections.abc import Iterator

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.traces.assembly import SpanRecord
from analysis.traces.readers.attributes import apply_tags, kind_named
from analysis.traces.readers.fields import Fields, each
from analysis.traces.spans import NS_PER_US, Span


def is_zipkin(document: JsonValue) -> bool:
    match document:
        case [{"traceId": _}, *_] | [[{"traceId": _}, *_], *_] | {"traceId": _, "id": _}:
            return True
    return False


def zipkin_records(document: JsonValue, where: str) -> Iterator[SpanRecord]:
    items = document if isinstance(document, list) else [document]
    spans = [span for item in items for span in (item if isinstance(item, list) else [item])]
    return map(_record, each(spans, f"{where},"))


def _record(fields: Fields) -> SpanRecord:
    if "binaryAnnotations" in fields.values:
        raise BadInput(f"{fields.where} is a Zipkin v1 span. Export the trace from /api/v2.")
    start_ns = fields.time_ns("timestamp", NS_PER_US)
    span = Span(
        fields.name("name"),
        service=fields.child("localEndpoint").name("serviceName"),
        kind=kind_named(fields.text("kind")),
        start_ns=start_ns or 0,
        duration_ns=fields.duration_ns("duration", NS_PER_US),
    )
    tags = fields.child("tags")
    parent = fields.text("parentId").lower()
    return SpanRecord(
        apply_tags(span, {key: str(value) for key, value in tags.values.items()}),
        fields.required("traceId").lower(),
        fields.required("id").lower(),
        parents=(parent,) if parent else (),
        shared=fields.values.get("shared") is True,
        timed=start_ns is not None,
    )
