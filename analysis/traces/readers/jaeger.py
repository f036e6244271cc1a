"""Reads Jaeger's JSON, as its query API and its UI's download write it."""

from collections.abc import Iterator

from pydantic import JsonValue

from analysis.traces.assembly import SpanRecord
from analysis.traces.readers.attributes import apply_tags, kind_named
from analysis.traces.readers.fields import Fields, each
from analysis.traces.spans import NS_PER_US, Span


def is_jaeger(document: JsonValue) -> bool:
    match _traces(document):
        case [{"spans": [{"spanID": _}, *_]} | {"spans": _, "traceID": _}, *_]:
            return True
    return False


def jaeger_records(document: JsonValue, where: str) -> Iterator[SpanRecord]:
    for trace in each(_traces(document), f"{where}, data"):
        processes = trace.child("processes")
        for span in trace.children("spans"):
            yield _record(span, processes, span.text("traceID") or trace.text("traceID"))


def _traces(document: JsonValue) -> list[JsonValue]:
    data = document.get("data", document) if isinstance(document, dict) else document
    return data if isinstance(data, list) else [data]


def _record(fields: Fields, processes: Fields, trace_id: str) -> SpanRecord:
    tags = {tag.text("key"): str(tag.values.get("value", "")) for tag in fields.children("tags")}
    service = processes.child(fields.text("processID")).name("serviceName")
    start_ns = fields.time_ns("startTime", NS_PER_US)
    span = Span(
        fields.name("operationName"),
        service=service or fields.child("process").name("serviceName"),
        kind=kind_named(tags.get("span.kind", "")),
        start_ns=start_ns or 0,
        duration_ns=fields.duration_ns("duration", NS_PER_US),
    )
    parents: list[str] = []
    follows_from: list[str] = []
    for reference in fields.children("references"):
        if _id(reference.text("traceID") or trace_id) == _id(trace_id):
            links = follows_from if reference.text("refType") == "FOLLOWS_FROM" else parents
            links.append(_id(reference.text("spanID")))
    if fields.text("parentSpanID").strip("0"):
        parents.append(_id(fields.text("parentSpanID")))
    return SpanRecord(
        apply_tags(span, tags),
        trace_id.lower(),
        _id(fields.required("spanID")),
        parents,
        follows_from,
        timed=start_ns is not None,
    )


def _id(text: str) -> str:
    """Normalises an id, since some versions of Jaeger drop its leading zeros."""
    return text.lower().zfill(16)
