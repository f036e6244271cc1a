"""Replies as the OTLP specification has them, in the encoding of the request."""

from collections import Counter
from http import HTTPStatus

from django.http import HttpResponse
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

PROTOBUF, JSON = "application/x-protobuf", "application/json"


class OtlpRefusal(Exception):
    """A request of which nothing was stored. With a time to wait, the client should retry it."""

    def __init__(self, status: HTTPStatus, message: str, retry_after_s: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"Retry-After": str(retry_after_s)} if retry_after_s else {}


def is_for_otlp(path: str) -> bool:
    return path.startswith("/api/v1/field/v1/")


def encoded(message: Message, content_type: str | None) -> tuple[bytes, str]:
    """Returns a reply's body and its content type."""
    if (content_type or "").lower().startswith(JSON):
        return MessageToJson(message, indent=None).encode(), JSON
    return message.SerializeToString(), PROTOBUF


def encoded_failure(detail: str, content_type: str | None) -> tuple[bytes, str]:
    return encoded(Status(message=detail), content_type)


def success_reply(rejected: Counter[str], content_type: str | None) -> HttpResponse:
    """Returns full success or, if any spans were left out, partial success with the reasons."""
    reply = ExportTraceServiceResponse()
    if rejected:
        reply.partial_success.rejected_spans = rejected.total()
        reply.partial_success.error_message = " ".join(
            f"{count:,} left out: {reason}." for reason, count in rejected.most_common()
        )
    return HttpResponse(*encoded(reply, content_type))
