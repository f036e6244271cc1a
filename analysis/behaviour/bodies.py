"""Turns a line of the mock server's log into the route that was called and the body it was sent.

A route is named without its ids and its query, and with any GraphQL `operationName`. JSON and forms
are compared field by field, other text whole, and a binary or cut body by its SHA-256. A multipart
body is compared without its boundary, and is left out if it was cut.
"""

import base64
import hashlib
import re
from contextlib import suppress
from urllib.parse import parse_qs

from pydantic import JsonValue

from analysis.behaviour.documents import TooDeep, canonical
from analysis.errors import BadInput
from analysis.formats.text import parse_json
from analysis.traces.names import normalise_route
from analysis.traces.readers.fields import Fields

_METHODS_WITH_BODY = ("POST", "PUT", "PATCH")
_FORM = re.compile(r"[\w.%+\[\]-]++=[^&\s=]*+(?:&[\w.%+\[\]-]++=[^&\s=]*+)*+")
_MULTIPART_BOUNDARY = re.compile(rb"--([^\r\n]{1,70})\r\n")


def sent_body(line: Fields) -> tuple[str, JsonValue] | None:
    """Returns a request's route and body. None if it takes no body, or the log lost it."""
    method, content = line.required("method"), _content(line)
    if line.values.get("body_truncated"):
        digest = line.text("body_sha256")
        # The digest of a multipart body covers its boundary, which is random.
        if not digest or _MULTIPART_BOUNDARY.match(content):
            return None
        body: JsonValue = f"sha256:{digest}"
    elif content or method in _METHODS_WITH_BODY:
        body = _parsed(content)
    else:
        return None
    name = f"{method} {normalise_route(line.text('url').partition('?')[0])}"
    match body:
        case {"operationName": str(graphql_operation)}:
            return f"{name} {graphql_operation}", body
    return name, body


def _content(line: Fields) -> bytes:
    if line.text("body_encoding") != "base64":
        return line.text("body").encode()
    try:
        return base64.b64decode(line.text("body"))
    except ValueError:
        line.refuse("body", "base64")


def _parsed(content: bytes) -> JsonValue:
    if boundary := _MULTIPART_BOUNDARY.match(content):
        content = content.replace(b"--" + boundary[1], b"--boundary")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return f"sha256:{hashlib.sha256(content).hexdigest()}"
    with suppress(BadInput, TooDeep):
        return canonical(parse_json(text, "The body"))
    if _FORM.fullmatch(text):
        fields = sorted(parse_qs(text, keep_blank_values=True).items())
        return {name: values[0] if len(values) == 1 else [*values] for name, values in fields}
    return text or None
