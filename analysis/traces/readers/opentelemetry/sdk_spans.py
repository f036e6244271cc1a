"""Rewrites as OTLP JSON the span that each SDK's console exporter prints in a form of its own."""

from collections.abc import Mapping

from pydantic import JsonValue

from analysis.traces.readers.fields import Fields
from analysis.traces.spans import NS_PER_US

# The API's own numbers, which are one below OTLP's.
_NODE_KINDS = {"1": "server", "2": "client", "3": "producer", "4": "consumer"}
# What Go prints with WithoutTimestamps.
_GO_ZERO_TIME = "0001-"


def from_python(span: Fields) -> JsonValue:
    def ids(context: Fields) -> dict[str, JsonValue]:
        return {
            "traceId": context.text("trace_id").removeprefix("0x"),
            "spanId": context.text("span_id").removeprefix("0x"),
        }

    status, resource = span.child("status"), span.child("resource")
    fields: dict[str, JsonValue] = {
        **ids(span.child("context")),
        "parentSpanId": span.text("parent_id").removeprefix("0x"),
        "name": span.text("name"),
        "kind": span.text("kind").removeprefix("SpanKind."),
        "startTimeUnixNano": span.iso_time_ns("start_time"),
        "endTimeUnixNano": span.iso_time_ns("end_time"),
        "status": _status(status.text("status_code") == "ERROR", status.text("description")),
        "attributes": _attributes(span.child("attributes").values),
        "links": [ids(link.child("context")) for link in span.children("links")],
    }
    # Older versions print the resource's attributes bare.
    return _request(fields, resource.child("attributes").values or resource.values)


def from_go(span: Fields) -> JsonValue:
    def ids(context: Fields) -> dict[str, JsonValue]:
        return {"traceId": context.text("TraceID"), "spanId": context.text("SpanID")}

    def pairs(key: str) -> dict[str, JsonValue]:
        return {it.text("Key"): it.child("Value").values.get("Value") for it in span.children(key)}

    def time_ns(key: str) -> int | None:
        return None if span.text(key).startswith(_GO_ZERO_TIME) else span.iso_time_ns(key)

    status = span.child("Status")
    fields: dict[str, JsonValue] = {
        **ids(span.child("SpanContext")),
        "parentSpanId": span.child("Parent").text("SpanID"),
        "name": span.text("Name"),
        "kind": span.text("SpanKind"),
        "startTimeUnixNano": time_ns("StartTime"),
        "endTimeUnixNano": time_ns("EndTime"),
        "status": _status(status.text("Code") == "Error", status.text("Description")),
        "attributes": _attributes(pairs("Attributes")),
        "links": [ids(link.child("SpanContext")) for link in span.children("Links")],
    }
    return _request(fields, pairs("Resource"))


def from_node(span: Fields) -> JsonValue:
    """Converts Node's span. The same exporter prints log records, which have no id or span."""
    if "id" not in span.values:
        return {}
    start_ns = span.time_ns("timestamp", NS_PER_US)
    duration_ns = span.duration_ns("duration", NS_PER_US)
    status = span.child("status")
    fields: dict[str, JsonValue] = {
        "traceId": span.text("traceId"),
        "spanId": span.text("id"),
        "parentSpanId": span.text("parentId") or span.child("parentSpanContext").text("spanId"),
        "name": span.text("name"),
        "kind": _NODE_KINDS.get(span.text("kind"), ""),
        "startTimeUnixNano": start_ns,
        "endTimeUnixNano": None if duration_ns is None else (start_ns or 0) + duration_ns,
        "status": _status(status.text("code") == "2", status.text("message")),
        "attributes": _attributes(span.child("attributes").values),
    }
    return _request(fields, span.child("resource").child("attributes").values)


def _request(span: JsonValue, resource: Mapping[str, JsonValue]) -> JsonValue:
    spans: JsonValue = [{"spans": [span]}]
    return {
        "resourceSpans": [{"resource": {"attributes": _attributes(resource)}, "scopeSpans": spans}]
    }


def _status(failed: bool, message: str) -> JsonValue:
    return {"code": 2, "message": message} if failed else {}


def _attributes(values: Mapping[str, JsonValue]) -> JsonValue:
    return [
        {"key": key, "value": {"stringValue": str(value)}}
        for key, value in values.items()
        if not isinstance(value, dict | list | None)
    ]
