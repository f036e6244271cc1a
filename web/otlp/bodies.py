"""Unpacks and decodes a request's body, within the limits."""

import zlib
from http import HTTPStatus
from typing import Any

from django.http import HttpRequest
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic import ValidationError

from analysis.limits import MAX_FIELD_REQUEST_BYTES, MAX_FIELD_REQUEST_SPANS, MIB
from web.otlp.json_request import JsonExportRequest
from web.otlp.replies import JSON, PROTOBUF, OtlpRefusal

TOO_LARGE = (
    f"The request is over the limit of {MAX_FIELD_REQUEST_BYTES // MIB} MiB once unpacked, and "
    f"{MAX_FIELD_REQUEST_SPANS:,} spans. Export smaller batches."
)
_GZIP = zlib.MAX_WBITS | 16
_MOST_JSON_OBJECTS = MAX_FIELD_REQUEST_BYTES // 20
"""A real one takes more bytes than that. A list of empty ones would take gigabytes once parsed."""


def read_body(request: HttpRequest) -> bytes:
    packing = request.headers.get("Content-Encoding", "").strip().lower()
    if request.content_type not in (PROTOBUF, JSON) or packing not in ("", "identity", "gzip"):
        raise OtlpRefusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            f"Send OTLP/HTTP with the Content-Type {PROTOBUF} or {JSON}, plain or with gzip.",
        )
    body = _within_limit(request.read(MAX_FIELD_REQUEST_BYTES + 1))
    return _unpacked(body) if packing == "gzip" and body else body


def _unpacked(packed: bytes) -> bytes:
    unpacker = zlib.decompressobj(_GZIP)
    damaged = _bad("The body is not one whole gzip stream, as its Content-Encoding says")
    try:
        body = _within_limit(unpacker.decompress(packed, MAX_FIELD_REQUEST_BYTES + 1))
    except zlib.error:
        raise damaged from None
    if not unpacker.eof or unpacker.unused_data:
        raise damaged
    return body


def _within_limit(body: bytes) -> bytes:
    if len(body) > MAX_FIELD_REQUEST_BYTES:
        raise OtlpRefusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
    return body


def decode_request(body: bytes, content_type: str | None) -> tuple[Any, int]:
    """Returns the request, which reads alike from either encoding, and its number of spans."""
    export = _from_json(body) if content_type == JSON else _from_protobuf(body)
    spans = scopes = 0
    for resource in export.resource_spans or ():
        scopes += len(resource.scope_spans or ()) or 1
        if scopes > MAX_FIELD_REQUEST_SPANS:
            break
        spans += sum(len(scope.spans or ()) for scope in resource.scope_spans or ())
    if max(spans, scopes) > MAX_FIELD_REQUEST_SPANS:
        raise OtlpRefusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
    return export, spans


def _from_protobuf(body: bytes) -> Any:
    try:
        return ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise _bad("The body is not an ExportTraceServiceRequest in protobuf") from None


def _from_json(body: bytes) -> JsonExportRequest:
    if body.count(b"{") > _MOST_JSON_OBJECTS:
        raise OtlpRefusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
    try:
        return JsonExportRequest.model_validate_json(body or b"{}")
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise _bad(f"The body is not OTLP/JSON{where}: {first['msg']}") from None


def _bad(problem: str) -> OtlpRefusal:
    return OtlpRefusal(HTTPStatus.BAD_REQUEST, f"{problem}. Check the exporter's settings.")
