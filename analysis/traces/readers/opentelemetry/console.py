"""Finds the spans that the SDKs' console and logging exporters print among a program's output."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

from pydantic import JsonValue

from analysis.formats.left_out import LeftOut
from analysis.formats.text import parse_leading_json
from analysis.traces.assembly import Record
from analysis.traces.readers.fields import Fields
from analysis.traces.readers.opentelemetry import sdk_spans
from analysis.traces.readers.opentelemetry.node_objects import parse_node_object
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


def _records(text: str, source: str, left_out: LeftOut) -> Iterator[Record]:
    starts = (
        (found.lastgroup or "", found.start(found.lastgroup or 0))
        for found in _START.finditer(text)
    )
    line = 1 + text.count("\n", 0, (first := next(starts))[1])
    for (sdk, start), (_, end) in pairwise(chain([first], starts, [("", len(text))])):
        where, printed = f"{source}, line {line}", text[start:end]
        line += printed.count("\n")
        records: list[Record] = []
        with left_out.if_odd():
            parse = parse_node_object if sdk == "node" else parse_leading_json
            records = list(otlp_records(_AS_OTLP[sdk](Fields(parse(printed, where), where)), where))
        yield from records
