"""Reads a span's kind, method, route and error from the tags that tracers have agreed on."""

from collections.abc import Mapping

from analysis.traces.spans import Span, SpanKind

_KINDS = {kind.value: kind for kind in SpanKind}
# OpenTelemetry's present names come before its older ones, and those of Zipkin's tracers.
_METHOD_TAGS = ("http.request.method", "http.method")
_STATUS_TAGS = ("http.response.status_code", "http.status_code")
_ROUTE_TAGS = (
    "http.route",
    "url.template",
    "url.full",
    "http.url",
    "url.path",
    "http.target",
    "http.path",
    "http.uri",
    "http.uri.client",
)
_FIRST_ERROR_STATUS = 400
_MAX_ERROR_CHARS = 200


def kind_named(word: str) -> SpanKind:
    return _KINDS.get(word.lower().removeprefix("span_kind_"), SpanKind.INTERNAL)


def apply_tags(span: Span, tags: Mapping[str, str]) -> Span:
    if tags:
        span.method = _first(tags, _METHOD_TAGS).upper()
        span.route = _first(tags, _ROUTE_TAGS)
        span.error = http_error(_first(tags, _STATUS_TAGS)) or span.error or _tagged_error(tags)
    span.error = span.error[:_MAX_ERROR_CHARS]
    return span


def http_error(status: str) -> str:
    is_status = len(status) == 3 and status.isdecimal()
    return f"HTTP {status}" if is_status and int(status) >= _FIRST_ERROR_STATUS else ""


def _tagged_error(tags: Mapping[str, str]) -> str:
    """Reads the error tags. In Zipkin, `error` is a message, and marks a failure even if empty."""
    flag = tags.get("error", "false")
    if flag.lower() == "false" and tags.get("otel.status_code") != "ERROR":
        return tags.get("error.type", "")
    message = "" if flag.lower() in ("true", "false") else flag
    return message or _first(tags, ("error.type", "otel.status_description")) or "error"


def _first(tags: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next(filter(None, map(tags.get, names)), "")
