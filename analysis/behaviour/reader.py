"""Reads a build's behaviour from telemetry's `call` lines and from the mock server's log."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from analysis.behaviour.bodies import sent_body
from analysis.behaviour.calls import BehaviourLog, Kind, RecordedCall, behaviour_of, merge
from analysis.behaviour.documents import TooDeep, canonical, distinct
from analysis.errors import BadInput
from analysis.formats.telemetry import TELEMETRY_TYPE
from analysis.formats.text import NotText, check_not_empty, decode, parse_json_lines, read_bytes
from analysis.limits import MAX_CALL_NESTING
from analysis.traces.readers.fields import Fields
from analysis.traces.readers.iterations import files_in
from analysis.traces.readers.telemetry import is_mock_request

_GIVE = "Give telemetry with call lines, or the mock server's log, as JSON Lines."
_JSON_LINE = re.compile(r'\s*+\{[ \t]*+"')


class NotTelemetry(BadInput):
    """The file is of another kind, as opposed to faulty telemetry."""


def read_behaviour(data: bytes, source: str, scenario: str | None = None) -> BehaviourLog:
    """Reads one file. `scenario` is the input of its requests, as scenarios may share a route."""
    text = decode(data, source)
    check_not_empty(text, source)
    if not (_JSON_LINE.match(text) and TELEMETRY_TYPE.search(text)):
        raise NotTelemetry(f"{source} is not telemetry. {_GIVE}")
    return behaviour_of(_calls(text, source, scenario))


def read_behaviour_at(path: Path) -> BehaviourLog:
    """Reads a file, or all the files in a folder. There, a file of another kind is skipped."""
    if not path.is_dir():
        return read_behaviour(read_bytes(path), str(path))
    found = []
    for file in files_in(path):
        with suppress(NotTelemetry, NotText):
            if file.stat().st_size or file.suffix == ".jsonl":
                found.append(read_behaviour(read_bytes(file), str(file)))
    if not found:
        raise BadInput(f"There is no telemetry in {path}. {_GIVE}")
    return merge(found)


def _calls(text: str, source: str, scenario: str | None) -> Iterator[RecordedCall]:
    bodies: dict[tuple[str, str], list[JsonValue]] = defaultdict(list)
    for number, document in parse_json_lines(text, source):
        line = Fields(document, f"{source}, line {number}")
        if line.required("type") == "call":
            yield _call(line)
        elif is_mock_request(line) and (request := sent_body(line)):
            name, body = request
            bodies[name, line.text("iteration")].append(body)
    # Concurrent requests arrive in any order, and how often one is sent is the trace diff's matter.
    for (name, _), sent in bodies.items():
        yield RecordedCall(Kind.REQUEST, name, scenario, distinct(sent))


def _call(line: Fields) -> RecordedCall:
    try:
        given, returned = canonical(line.values.get("input")), canonical(line.values.get("output"))
    except TooDeep:
        raise BadInput(
            f"{line.where}: the input or output is nested more than {MAX_CALL_NESTING} deep. "
            "Record a flatter value."
        ) from None
    return RecordedCall(Kind.CALL, line.required("name"), given, returned)
