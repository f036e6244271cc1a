"""Finds the spans that the SDKs' console and logging exporters print among a program's output."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.formats.left_out import LeftOut
from analysis.formats.text import parse_leading_json
from analysis.traces.assembly import SpanRecord
from analysis.traces.readers.fields import Fields
from analysis.traces.readers.opentelemetry import sdk_spans
from analysis.traces.readers.opentelemetry.otlp import otlp_records
from analysis.traces.readers.trace_file import TraceFile, TraceFormat, assembled_file

_SNIFFED_CHARS = 4_000_000
_TEXT = r'"(?:[^"\\\n]|\\.)*+"'
# A logger or logcat may put its prefix before the brace.
_START = re.compile(
    r"^[^{\n]*+(?:"
    rf'(?P<python>\{{\s*+"name": ?{_TEXT},\s*+"context": ?\{{\s*+"trace_id")'
    rf'|(?P<go>\{{\s*+"Name": ?{_TEXT},\s*+"SpanContext")'
    r'|(?P<java>\{"resource":\{(?:"attributes"|\}))'
    r'|(?P<otlp>\{"resourceSpans":)'
    r"|(?P<node>\{[ \t\r]*+\n  (?:resource: \{|traceId: ))"
    r")",
    re.MULTILINE,
)
_AS_OTLP: dict[str, Callable[[Fields], JsonValue]] = {
    "python": sdk_spans.from_python,
    "go": sdk_spans.from_go,
    "node": sdk_spans.from_node,
    "java": lambda resource_spans: {"resourceSpans": [resource_spans.values]},
    "otlp": lambda request: request.values,
}
_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`(?:[^`\\\n]|\\.)*+`"""
_TOKEN = re.compile(
    rf"(?P<key>{_STRING}|\w++): |(?P<value>{_STRING}|[\w.+-]++)|(?P<open>[{{\[])|(?P<close>[}}\]])"
)
_COLOUR = re.compile(r"\x1b\[\d*m")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def is_console_output(text: str) -> bool:
    """Whether it is console output. OTLP's own JSON is not: there, any other line is an error."""
    found = _START.search(text, 0, _SNIFFED_CHARS)
    return found is not None and not (
        found["otlp"] and text[: found.start("otlp")].strip() in ("", "[")
    )


def read_console_output(text: str, source: str) -> TraceFile:
    """Reads the printed spans. One that is cut off, as by logcat, is left out with a warning."""
    left_out = LeftOut(source)
    file = assembled_file(TraceFormat.OTLP, _records(text, source, left_out), source)
    return file.without(left_out)


def _records(text: str, source: str, left_out: LeftOut) -> Iterator[SpanRecord]:
    starts = (
        (found.lastgroup or "", found.start(found.lastgroup or 0))
        for found in _START.finditer(text)
    )
    line = 1 + text.count("\n", 0, (first := next(starts))[1])
    for (sdk, start), (_, end) in pairwise(chain([first], starts, [("", len(text))])):
        where, printed = f"{source}, line {line}", text[start:end]
        line += printed.count("\n")
        records: list[SpanRecord] = []
        with left_out.if_odd():
            parse = _parse_node_object if sdk == "node" else parse_leading_json
            records = list(otlp_records(_AS_OTLP[sdk](Fields(parse(printed, where), where)), where))
        yield from records


def _parse_node_object(text: str, where: str) -> JsonValue:
    """Parses the object that `text` starts with, as Node's `console.dir` prints it.

    Values are text, and arrays come back empty. Of a text of several lines, only the first is kept.
    """
    opened: list[dict[str, JsonValue]] = []
    key = None
    for token in _TOKEN.finditer(_COLOUR.sub("", text)):
        if token["key"]:
            key = _unquoted(token["key"])
            continue
        if token["open"]:
            inner: dict[str, JsonValue] = {}
            if key:
                opened[-1][key] = inner
            opened.append(inner)
        elif token["close"]:
            closed = opened.pop()
            if not opened:
                return closed
        elif key and token["value"] not in ("undefined", "null"):
            opened[-1][key] = _unquoted(token["value"])
        key = None
    raise BadInput(f"{where}: the span is cut off.")


def _unquoted(token: str) -> str:
    if token[0] not in "'\"`":
        return token
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), token[1:-1])
