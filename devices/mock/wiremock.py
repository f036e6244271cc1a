"""Turns WireMock stub mappings into mocks, and refuses by name whatever would not be honoured."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, Self

from pydantic import ConfigDict, JsonValue, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from analysis.errors import BadInput
from analysis.formats.text import parse_json
from analysis.values import Value
from devices.mock.checks import Method, first_problem, from_base64, replayable
from devices.mock.server import Condition, Mock, Part, Request, Response, Test

BodyFiles = Callable[[str, str], bytes]
"""Given a `bodyFileName` and the stub that names it, returns the file's content."""

NO_EFFECT = {"$schema", "id", "uuid", "name", "metadata", "persistent", "insertionIndex"}
NO_EFFECT |= {"statusMessage", "fromConfiguredStub"}
METHOD_PATTERNS = {"ANY": ".*", "GET_OR_HEAD": "GET|HEAD"}
JAVA_SYNTAX = re.compile(r"\\Q(?P<quoted>.*?)(?:\\E|$)|\\.|\(\?<(?=[A-Za-z])", re.DOTALL)


class WireMockModel(Value):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_what_has_no_effect(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        known = {field.alias for field in cls.model_fields.values()}
        return {
            key: value
            for key, value in fields.items()
            if value is not None and (key in known or (key not in NO_EFFECT and value != []))
        }

    def _chosen(self, *names: str) -> str | None:
        """Returns which of these mutually exclusive fields is set."""
        chosen = [to_camel(name) for name in names if getattr(self, name) is not None]
        if len(chosen) > 1:
            raise ValueError(f"give only one of {' and '.join(chosen)}")
        return chosen[0] if chosen else None


class Matcher(WireMockModel):
    equal_to: str | None = None
    contains: str | None = None
    matches: str | None = None
    does_not_match: str | None = None
    absent: Literal[True] | None = None
    case_insensitive: bool = False

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if len(self.tests()) != 1:
            raise ValueError("give exactly one matcher, such as equalTo")
        return self

    def tests(self) -> list[tuple[Test, str]]:
        tests: dict[Test, str | None] = {
            "equalTo": self.equal_to,
            "contains": self.contains,
            "matches": self.matches and _from_java(self.matches),
            "doesNotMatch": self.does_not_match and _from_java(self.does_not_match),
            "absent": "" if self.absent else None,
        }
        return [(test, value) for test, value in tests.items() if value is not None]

    def condition(self, part: Part, name: str) -> Condition:
        [(test, value)] = self.tests()
        return Condition(part, test, value, name, any_case=self.case_insensitive)


class BodyMatcher(Matcher):
    equal_to_json: JsonValue = None
    ignore_array_order: bool = False
    ignore_extra_elements: bool = False

    def tests(self) -> list[tuple[Test, str]]:
        wanted = self.equal_to_json
        if wanted is None:
            return super().tests()
        text = wanted if isinstance(wanted, str) else json.dumps(wanted)
        return [*super().tests(), ("equalToJson", text)]

    def body_condition(self, source: str) -> Condition:
        [(test, value)] = self.tests()
        if test != "equalToJson":
            return self.condition("body", "")
        value = json.dumps(parse_json(value, f"{source}, equalToJson"), ensure_ascii=False)
        return Condition(
            "body",
            test,
            value,
            any_order=self.ignore_array_order,
            extras=self.ignore_extra_elements,
        )


class StubRequest(WireMockModel):
    method: Method = "ANY"
    url: str | None = None
    url_path: str | None = None
    url_pattern: str | None = None
    url_path_pattern: str | None = None
    url_path_template: str | None = None
    query_parameters: dict[str, Matcher] = {}
    headers: dict[str, Matcher] = {}
    cookies: dict[str, Matcher] = {}
    body_patterns: tuple[BodyMatcher, ...] = ()

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        name = self._chosen(
            "url", "url_path", "url_pattern", "url_path_pattern", "url_path_template"
        )
        for exact in (self.url, self.url_path, self.url_path_template):
            if exact is not None and not exact.startswith("/"):
                raise ValueError(f"{name} must start with /, without a scheme or host")
        return self

    def place(self) -> tuple[str, str, Condition]:
        """Returns the URL as written, its key in the server's index, and the condition on it."""
        if self.url:
            key = Request(self.method, self.url).canonical_url
            return self.url, key, Condition("url", "equalTo", self.url)
        if self.url_path:
            return self.url_path, self.url_path, Condition("path", "equalTo", self.url_path)
        written = self.url_pattern or self.url_path_pattern or self.url_path_template or ".*"
        pattern = _from_template(written) if self.url_path_template else _from_java(written)
        part: Part = "url" if self.url_pattern else "path"
        return written, f"{_fixed_folder(pattern)}*", Condition(part, "matches", pattern)

    def other_conditions(self, source: str) -> Iterator[Condition]:
        if self.method in METHOD_PATTERNS:
            yield Condition("method", "matches", METHOD_PATTERNS[self.method])
        else:
            yield Condition("method", "equalTo", self.method)
        yield from (m.condition("query", name) for name, m in self.query_parameters.items())
        yield from (m.condition("header", name.lower()) for name, m in self.headers.items())
        yield from (m.condition("cookie", name) for name, m in self.cookies.items())
        yield from (matcher.body_condition(source) for matcher in self.body_patterns)


class StubResponse(WireMockModel):
    status: int = 200
    headers: dict[str, str | list[str]] = {}
    body: str | None = None
    json_body: JsonValue = None
    base64_body: str | None = None
    body_file_name: str | None = None
    fixed_delay_milliseconds: int = 0

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self._chosen("body", "json_body", "base64_body", "body_file_name")
        return self

    def content(self, source: str, body_files: BodyFiles) -> bytes:
        if self.body_file_name is not None:
            return body_files(self.body_file_name, source)
        if self.base64_body is not None:
            return from_base64(self.base64_body, source)
        text = self.body or ""
        if self.json_body is not None:
            text = json.dumps(self.json_body, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")

    def header_lines(self) -> Iterator[tuple[str, str]]:
        for name, values in self.headers.items():
            yield from ((name, v) for v in ([values] if isinstance(values, str) else values))


class Stub(WireMockModel):
    request: StubRequest
    response: StubResponse = StubResponse()
    priority: int = 5
    scenario_name: str = ""
    required_scenario_state: str = ""
    new_scenario_state: str = ""

    @model_validator(mode="after")
    def _states_have_a_scenario(self) -> Self:
        if (self.required_scenario_state or self.new_scenario_state) and not self.scenario_name:
            raise ValueError("a scenario state needs a scenarioName")
        return self


def find_stubs(document: object) -> list[object] | None:
    """Returns the stubs of a mappings file, or None if the document is something else."""
    if not isinstance(document, dict):
        return None
    if isinstance(document.get("request"), dict):
        return [document]
    stubs = document.get("mappings")
    return stubs if isinstance(stubs, list) else None


def read_stub(fields: object, source: str, body_files: BodyFiles) -> Mock:
    try:
        stub = Stub.model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"{source}: {_refusal(error)}.") from None
    method = stub.request.method
    written_url, key, url_condition = stub.request.place()
    response = Response(
        status=stub.response.status,
        headers=replayable(stub.response.header_lines(), method),
        body_base64=base64.b64encode(stub.response.content(source, body_files)).decode(),
        delay_ms=stub.response.fixed_delay_milliseconds,
    )
    return Mock(
        source=source,
        title=f"{method} {written_url}",
        key=key,
        conditions=(url_condition, *stub.request.other_conditions(source)),
        responses=(response,),
        priority=stub.priority,
        scenario=stub.scenario_name,
        required_state=stub.required_scenario_state,
        new_state=stub.new_scenario_state,
    )


def _refusal(error: ValidationError) -> str:
    unknown = [e["loc"] for e in error.errors() if e["type"] == "extra_forbidden"]
    if not unknown:
        return first_problem(error)
    names = ", ".join(".".join(map(str, place)) for place in unknown)
    return f"Pacegate does not support {names}. Check the spelling, or write the stub without it"


def _from_java(pattern: str) -> str:
    """Rewrites the common Java syntax that Python spells another way."""

    def rewrite(found: re.Match[str]) -> str:
        if found["quoted"] is not None:
            return re.escape(found["quoted"])
        return {"(?<": "(?P<", r"\z": r"\Z"}.get(found[0], found[0])

    return JAVA_SYNTAX.sub(rewrite, pattern)


def _from_template(template: str) -> str:
    pieces = re.split(r"(\{[^{}]+\}|\*\*)", template)
    pieces[0::2] = map(re.escape, pieces[0::2])
    pieces[1::2] = (".*" if piece == "**" else "[^/]+" for piece in pieces[1::2])
    return "".join(pieces)


def _fixed_folder(pattern: str) -> str:
    """Returns the folder, such as /api/users/, under which every match of the pattern lies."""
    plain = re.sub(r"\\([/-])", r"\1", pattern.removeprefix("^"))
    folder = re.match(r"[\w/-]*/(?![?*{])", plain)
    return folder[0] if folder and "|" not in pattern else ""
