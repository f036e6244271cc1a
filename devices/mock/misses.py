"""Requests that had no mock: finds them in the server's log, and says how near each one came."""

import base64
import re
from typing import Literal

from pydantic import ValidationError
from rapidfuzz import fuzz

from analysis.errors import BadInput
from analysis.values import Value
from devices.mock.checks import first_problem
from devices.mock.credentials import REDACTED, Redactor, is_secret
from devices.mock.server import (
    FIRST_STATE,
    Condition,
    Headers,
    Mock,
    Request,
    SlowPattern,
    describe_slow_pattern,
    load_mocks,
)

MAX_SHOWN_LENGTH = 300
URL_PARTS = ("url", "canonical_url", "path")
PATTERN_SIGNS = frozenset("[{(*+")
EXPECTATIONS = {
    "equalTo": "be",
    "equalToJson": "be the JSON",
    "contains": "contain",
    "matches": "match",
    "doesNotMatch": "not match",
}


class LoggedRequest(Value):
    method: str
    url: str
    matched: bool
    iteration: int = 0
    dropped: int = 0
    body: str = ""
    body_encoding: Literal["base64"] | None = None
    headers: Headers = ()
    """Only of a miss, and only those that some mock tests."""
    states: dict[str, str] = {}
    slow_pattern: str = ""
    """The regular expression that ran out of time on it, if one did."""

    def as_request(self) -> Request:
        body = base64.b64decode(self.body) if self.body_encoding else self.body.encode()
        return Request(self.method, self.url, self.headers, body)


def unmatched(log: bytes) -> list[LoggedRequest]:
    return [request for request in _read(log.splitlines()) if not request.matched]


def overflowed(log: bytes) -> bool:
    return any(request.dropped for request in _read(log.splitlines()[-1:]))


def _read(lines: list[bytes]) -> list[LoggedRequest]:
    try:
        return [LoggedRequest.model_validate_json(line) for line in lines if line]
    except ValidationError as error:
        raise BadInput(f"The mock server's log is damaged: {first_problem(error)}.") from None


def explain_miss(logged: LoggedRequest, bundle: bytes) -> str:
    """Describes a request, the nearest mock and what differs, with secrets hidden."""
    heading = f"No mock for {_shown(f'{logged.method} {logged.url}')}"
    try:
        lines = _reasons(logged, load_mocks(bundle))
    except SlowPattern as slow:
        lines = [describe_slow_pattern(_shown(str(slow)))]
    return "\n".join(map(_printable, [heading, *lines]))


def _reasons(logged: LoggedRequest, mocks: list[Mock]) -> list[str]:
    if logged.slow_pattern:
        raise SlowPattern(logged.slow_pattern)
    if not mocks:
        return ["There are no mocks at all."]
    request = logged.as_request()
    nearest = max(mocks, key=lambda mock: _nearness(mock, request))
    differences = [
        difference
        for condition in nearest.conditions
        if not condition.holds(request)
        for difference in _differences(condition, nearest, request)
    ]
    if not nearest.is_open(logged.states):
        state = logged.states.get(nearest.scenario, FIRST_STATE)
        wanted = nearest.required_state
        differences.append(f"the state of {nearest.scenario} is {state}, but should be {wanted}")
    title = f"Nearest mock: {_shown(nearest.title)} ({nearest.source})"
    return [title, *(f"  {difference}" for difference in differences)]


def _nearness(mock: Mock, request: Request) -> tuple[float, int, float]:
    """Ranks a mock by its path, then by how many conditions are unmet, then by how nearly."""
    unmet = [condition for condition in mock.conditions if not condition.holds(request)]
    path_likeness = 100.0
    if any(condition.part in URL_PARTS for condition in unmet):
        path_likeness = min(99.0, fuzz.ratio(_filled_path(mock, request), request.path))
    likeness = sum(
        fuzz.ratio(c.value[:1000], "".join(request.values(c.part, c.name))[:1000]) for c in unmet
    )
    return path_likeness, -len(unmet), likeness


def _filled_path(mock: Mock, request: Request) -> str:
    """Returns the mock's path, with the request's own segment wherever the mock has a pattern."""
    segments = _example(mock).path.split("/")
    for at, given in enumerate(request.path.split("/")[: len(segments)]):
        if PATTERN_SIGNS.intersection(segments[at]):
            segments[at] = given
    return "/".join(segments)


def _example(mock: Mock) -> Request:
    method, _, url = mock.title.partition(" ")
    return Request(method, url)


def _differences(condition: Condition, mock: Mock, request: Request) -> list[str]:
    is_exact = condition.test == "equalTo" or condition.part == "canonical_url"
    if condition.part in URL_PARTS and is_exact:
        if found := _url_differences(_example(mock), request, condition.part != "path"):
            return found
        return ["the query has another order or escaping, and `url` must be equal as written"]
    subject = f"{condition.part} {condition.name}" if condition.name else f"the {condition.part}"
    hidden = condition.part == "cookie" or is_secret(condition.name)
    got = _listed(request.values(condition.part, condition.name), hidden)
    if condition.test == "absent":
        return [f"{subject} is {got}, but should be absent"]
    wanted = _listed([condition.value], hidden)
    return [f"{subject} is {got}, but should {EXPECTATIONS[condition.test]} {wanted}"]


def _url_differences(wanted: Request, request: Request, with_query: bool) -> list[str]:
    differences = []
    if wanted.path != request.path:
        differences.append(f"the path is {_shown(request.path)}, but should be {wanted.path}")
    names = {name for name, _ in wanted.query + request.query} if with_query else set()
    for name in sorted(names):
        expected, got = wanted.values("query", name), request.values("query", name)
        if sorted(expected) != sorted(got) and not (got and expected == [REDACTED]):
            hidden = any(REDACTED in _shown(f"{name}={value}") for value in expected + got)
            should = _listed(expected, hidden) if expected else "absent"
            differences.append(f"query {name} is {_listed(got, hidden)}, but should be {should}")
    return differences


def _listed(values: list[str], hidden: bool) -> str:
    if not values:
        return "missing"
    return "(a hidden value)" if hidden else ", ".join(_shown(value) or '""' for value in values)


def _shown(text: str) -> str:
    text = Redactor().body(text.encode()).decode(errors="replace")
    text = re.sub(r"\s+", " ", text)
    return text if len(text) <= MAX_SHOWN_LENGTH else f"{text[:MAX_SHOWN_LENGTH]}…"


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in line)
