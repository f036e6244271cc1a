"""Reads OTLP's protobuf: an exporter's request, or the Collector's file of them."""

import re
from collections.abc import Iterator

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.limits import MAX_OTLP_PROTOBUF_BYTES, MIB
from analysis.traces.readers.trace_file import check_span_count

_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# resource_spans, then a resource with its first attribute's key, or else straight to the scope.
# A Perfetto trace starts with the same tags, but has a number where this has a message.
_REQUEST = re.compile(
    rb"\n%b(?:\n%b\n%b\n%b[\w.]|(?:\n\x00|\n\x02\x10\x00)?\x12%b[\n\x12]%b\n)" % ((_LENGTH,) * 6)
)
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SNIFFED_BYTES = 4096
# The Collector's file exporter writes each request after its size, as a big-endian number.
_SIZE_BYTES = 4


def is_otlp_protobuf(data: bytes) -> bool:
    is_framed = data[:1] < b"\x08" and _REQUEST.match(data, _SIZE_BYTES)
    return bool(
        (is_framed or _REQUEST.match(data)) and _BINARY_BYTE.search(data, 0, _SNIFFED_BYTES)
    )


def protobuf_documents(data: bytes, source: str) -> Iterator[JsonValue]:
    """Yields each request as OTLP JSON."""
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    if len(data) > MAX_OTLP_PROTOBUF_BYTES:
        raise BadInput(
            f"{source} is over {MAX_OTLP_PROTOBUF_BYTES // MIB} MiB, the limit for OTLP protobuf. "
            "Split it, or export less."
        )
    for request in _requests(data):
        try:
            traces = TracesData.FromString(request)
        except DecodeError:
            raise BadInput(
                f"{source} is OTLP protobuf, but is damaged, cut off, or holds metrics or logs. "
                "Export traces alone, and copy the file as binary."
            ) from None
        scopes = (scope for resource in traces.resource_spans for scope in resource.scope_spans)
        check_span_count(sum(len(scope.spans) for scope in scopes), source)
        yield MessageToDict(traces)


def _requests(data: bytes) -> Iterator[bytes]:
    if _REQUEST.match(data):
        yield data
        return
    at = 0
    while at < len(data):
        start = at + _SIZE_BYTES
        at = start + int.from_bytes(data[at:start])
        yield data[start:at]
