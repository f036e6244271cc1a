"""What every mock must satisfy, whichever file it came from, for the server to trust it."""

import base64
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import AfterValidator, ValidationError

from analysis.errors import BadInput
from analysis.limits import MAX_MOCK_DELAY_MS, MAX_MOCK_PATTERN_CHARS
from devices.mock.server import (
    JSON_PLACEHOLDERS,
    JSON_REGEX,
    Condition,
    Headers,
    Mock,
    Response,
    compiled,
)

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# These describe one connection (RFC 9110, 7.6.1), so they are never replayed or passed on.
HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)


def _as_method(text: str) -> str:
    method = text.strip().upper()
    if not re.fullmatch(r"[A-Z_-]+", method):
        raise ValueError(f"{text!r} is not an HTTP method, such as GET")
    return method


Method = Annotated[str, AfterValidator(_as_method)]


def replayable(headers: Iterable[tuple[str, str]], method: str) -> Headers:
    """Drops the headers that the server writes itself. Only a HEAD response keeps its length."""
    dropped = HOP_BY_HOP if method == "HEAD" else HOP_BY_HOP | {"content-length"}
    return tuple((name, value) for name, value in headers if name.lower() not in dropped)


def from_base64(text: str, source: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()).rstrip("=") + "==", altchars=b"-_")
    except ValueError:
        raise BadInput(f"{source}: the body is not valid base64. Encode it again.") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"])) or "it"
    if problem["type"] == "model_type":
        return f"{place} must be a JSON object"
    if problem["type"] == "missing":
        return f"{place} is missing"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}"


def check_mock(mock: Mock) -> None:
    try:
        if not mock.responses:
            raise ValueError("it has no response")
        for response in mock.responses:
            _check_response(response)
        for condition in mock.conditions:
            _check_condition(condition)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{mock.source}: {error}.") from None


def _check_response(response: Response) -> None:
    if not 200 <= response.status <= 599:
        raise ValueError(f"the status is {response.status}, but must be from 200 to 599")
    if not 0 <= response.delay_ms <= MAX_MOCK_DELAY_MS:
        raise ValueError(f"the delay must be from 0 to {MAX_MOCK_DELAY_MS} ms")
    for name, value in response.headers:
        if not HEADER_NAME.fullmatch(name) or re.search(r"[\0\r\n]", value):
            raise ValueError(f"the response header {name!r} holds a character that HTTP forbids")
    base64.b64decode(response.body_base64, validate=True)


def _check_condition(condition: Condition) -> None:
    if condition.test in ("matches", "doesNotMatch"):
        _check_pattern(condition.value)
    elif condition.test == "equalToJson":
        for text in _strings(condition.document):
            if text.startswith(JSON_REGEX):
                _check_pattern(text.removeprefix(JSON_REGEX))
            elif (
                text.startswith(("${json-unit.", "#{json-unit.")) and text not in JSON_PLACEHOLDERS
            ):
                supported = ", ".join([*JSON_PLACEHOLDERS, JSON_REGEX])
                raise ValueError(f"the placeholder {text} is not supported. Use {supported}")


def _check_pattern(pattern: str) -> None:
    if len(pattern) > MAX_MOCK_PATTERN_CHARS:
        raise ValueError(f"a regular expression is over {MAX_MOCK_PATTERN_CHARS} characters long")
    try:
        # Python only warns of Java's nested sets, such as [a-z&&[^b]], and then misreads them.
        with warnings.catch_warnings(action="error", category=FutureWarning):
            compiled(pattern)
    except (re.error, FutureWarning, OverflowError) as error:
        raise ValueError(
            f"the regular expression {pattern} cannot be used ({error}). Use Python's syntax"
        ) from None


def _strings(document: object) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list):
        for item in document.values() if isinstance(document, dict) else document:
            yield from _strings(item)
