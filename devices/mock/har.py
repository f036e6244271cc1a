"""Turns a HAR file into mocks: one for each distinct request, with its responses in order."""

import base64
import json
import re
import reprlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from typing import Annotated, TypeGuard
from urllib.parse import urlencode

from pydantic import ConfigDict, Field, JsonValue, ValidationError

from analysis.errors import BadInput
from analysis.formats.left_out import LeftOut
from analysis.values import Value
from devices.mock.checks import (
    HEADER_NAME,
    Method,
    check_mock,
    first_problem,
    from_base64,
    replayable,
)
from devices.mock.credentials import REDACTED
from devices.mock.server import ORIGIN, Condition, Headers, Mock, Request, Response

REDACTED_FIELD = re.compile(rf'"([^"]+)"\s*:\s*"{REDACTED}"|(?:^|&)([^&=]+)={REDACTED}(?=&|$)')
GZIP_MAGIC = b"\x1f\x8b"


class Pair(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    value: str = ""


class Content(Value):
    text: str | None = None
    encoding: str | None = None
    size: float | None = None
    mime_type: str | None = Field(None, alias="mimeType")
    params: tuple[Pair, ...] | None = None

    def data(self, content_type: str, source: str) -> bytes:
        if self.encoding == "base64":
            return from_base64(self.text or "", source)
        text = self.text or urlencode([(pair.name, pair.value) for pair in self.params or ()])
        # HAR holds text as Unicode, whichever charset it was sent in.
        header = Message()
        header["Content-Type"] = content_type
        with suppress(LookupError, ValueError):
            return text.encode(header.get_content_charset("utf-8"))
        return text.encode(errors="replace")


class RecordedRequest(Value):
    method: Method
    url: str
    post_data: Content | None = Field(None, alias="postData")


class RecordedResponse(Value):
    status: int
    headers: tuple[Annotated[Pair | JsonValue, Field(union_mode="left_to_right")], ...] = ()
    content: Content = Content()


class Entry(Value):
    request: RecordedRequest
    response: RecordedResponse

    def is_replayable(self) -> bool:
        """Returns False for a failed call, a WebSocket, a data: URL or a body that was not kept."""
        status, content = self.response.status, self.response.content
        needs_body = self.request.method != "HEAD" and status != 204 and status // 100 != 3
        lost_body = needs_body and content.text is None and (content.size or 0) > 0
        is_http = self.request.url.lower().startswith(("http://", "https://", "/"))
        return is_http and status >= 200 and not lost_body


def find_entries(document: object) -> list[object] | None:
    """Returns the entries of a HAR file, or None if the document is something else."""
    log = document.get("log") if isinstance(document, dict) else None
    entries = log.get("entries") if isinstance(log, dict) else None
    return entries if isinstance(entries, list) else None


def read_entries(listed: list[object], source: str, warn: Callable[[str], None]) -> list[Mock]:
    """Converts entries to mocks, leaving out an invalid entry or header with a warning."""
    repeats: dict[tuple[Condition, ...], list[tuple[str, Entry, Request]]] = defaultdict(list)
    origins, left_out = set(), LeftOut(source)
    for number, fields in enumerate(listed, 1):
        place = f"{source}, entry {number}"
        with left_out.if_odd():
            if entry := _replayable_entry(fields, place, left_out):
                request = _request(entry.request, place)
                conditions, call = _conditions(request), (place, entry, request)
                check_mock(_mock(conditions, [call], set()))
                repeats[conditions].append(call)
                origins.add(_origin(entry.request.url))
    if listed and not repeats:
        left_out.raise_first()
        raise BadInput(f"{source} has no HTTP response to replay. Export the HAR with its content.")
    for warning in left_out.warnings():
        warn(warning)
    mocks = [_mock(conditions, calls, origins) for conditions, calls in repeats.items()]
    # Later mocks win, and one that names a GraphQL operation must beat one that names none.
    return sorted(mocks, key=lambda mock: len(mock.conditions))


def _replayable_entry(fields: object, place: str, left_out: LeftOut) -> Entry | None:
    try:
        entry = Entry.model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"{place}: {first_problem(error)}.") from None
    if not entry.is_replayable():
        return None
    for header in entry.response.headers:
        if not _is_valid_header(header):
            name = reprlib.repr(header.name if isinstance(header, Pair) else header)
            left_out.add(f"{place}: the response header {name} is not valid HTTP.")
    return entry


def _is_valid_header(header: object) -> TypeGuard[Pair]:
    return (
        isinstance(header, Pair)
        and HEADER_NAME.fullmatch(header.name.removeprefix(":")) is not None
        and not re.search(r"\0|\r(?!\n)", header.value)
    )


def _origin(url: str) -> str:
    found = ORIGIN.match(url)
    return found[0].rstrip("/").lower() if found else ""


def _request(recorded: RecordedRequest, source: str) -> Request:
    sent = recorded.post_data or Content()
    url = ORIGIN.sub("/", recorded.url).partition("#")[0]
    return Request(recorded.method, url, (), sent.data(sent.mime_type or "", source))


def _conditions(request: Request) -> tuple[Condition, ...]:
    url = Condition("canonical_url", "equalTo", request.canonical_url)
    if REDACTED in url.value:
        pattern = re.escape(url.value).replace(REDACTED, "[^/?&]*")
        url = Condition("canonical_url", "matches", pattern)
    conditions = [url, Condition("method", "equalTo", request.method)]
    # GraphQL has one URL for everything, and another operation's answer would be nonsense.
    if isinstance(request.document, dict) and (name := request.document.get("operationName")):
        operation = json.dumps({"operationName": name})
        conditions.append(Condition("body", "equalToJson", operation, extras=True))
    return tuple(conditions)


def _key(request: Request) -> str:
    if REDACTED in request.path:
        return "*"
    return request.path if REDACTED in request.url else request.canonical_url


def _mock(
    conditions: tuple[Condition, ...], calls: list[tuple[str, Entry, Request]], origins: set[str]
) -> Mock:
    source, _, first = calls[0]
    bodies = (request.body.decode(errors="replace") for _, _, request in calls)
    redacted = {a or b for body in bodies for a, b in REDACTED_FIELD.findall(body)}
    return Mock(
        source=source,
        title=f"{first.method} {first.url}",
        key=_key(first),
        conditions=conditions,
        responses=tuple(
            _response(entry, request.body_digest(redacted), origins, place)
            for place, entry, request in calls
        ),
        redacted_fields=tuple(sorted(redacted)),
    )


def _response(entry: Entry, answers: str, origins: set[str], source: str) -> Response:
    recorded = entry.response
    headers = _headers(recorded, origins)
    content_type = next((value for name, value in headers if name.lower() == "content-type"), "")
    if not content_type and recorded.content.mime_type:
        content_type = recorded.content.mime_type
        headers += (("Content-Type", content_type),)
    body = recorded.content.data(content_type, source)
    # HAR bodies are stored decoded, though a few tools keep them as they came.
    if not body.startswith(GZIP_MAGIC):
        headers = tuple(pair for pair in headers if pair[0].lower() != "content-encoding")
    return Response(
        status=recorded.status,
        headers=replayable(headers, entry.request.method),
        body_base64=base64.b64encode(body).decode(),
        answers=answers,
    )


def _headers(recorded: RecordedResponse, origins: set[str]) -> Headers:
    headers = []
    for header in filter(_is_valid_header, recorded.headers):
        if header.name.startswith(":"):  # HTTP/2's pseudo-headers.
            continue
        # Firefox joins repeated headers with line breaks.
        for value in re.split(r"\r?\n", header.value):
            stays_here = header.name.lower() == "location" and _origin(value) in origins
            headers.append((header.name, ORIGIN.sub("/", value) if stays_here else value))
    return tuple(headers)
