"""Reads telemetry and the mock server's log, whose lines are telemetry spans with more fields."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import JsonValue

from analysis.formats import telemetry
from analysis.formats.records import read_record
from analysis.traces.assembly import SpanRecord, assemble, by_start, latest_before
from analysis.traces.readers.attributes import http_error
from analysis.traces.readers.fields import Fields, elapsed_ns
from analysis.traces.readers.trace_file import (
    TraceFile,
    TraceFormat,
    count_warning,
    trace_file,
    within_span_limit,
)
from analysis.traces.spans import Span, SpanKind, Trace, walk

_TYPES = ("scenario", "span", "metric", "call")
_REQUEST_NAME = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) ((?:/|https?://)\S*)")


def is_telemetry(line: JsonValue) -> bool:
    return isinstance(line, dict) and line.get("type") in _TYPES


def is_mock_request(line: Fields) -> bool:
    return line.text("type") == "span" and "matched" in line.values and "url" in line.values


def read_telemetry_traces(lines: Iterable[Fields], source: str) -> TraceFile:
    reader = _LineReader()
    records = within_span_limit(reader.records(lines), source)
    unknown = count_warning(reader.unknown_lines, "Lines of an unknown type, which are left out")
    if reader.scenarios:
        traces, warnings = _measured_traces(records, reader.scenarios)
        file = trace_file(TraceFormat.TELEMETRY, traces, source, warnings + unknown)
        return replace(file, has_scenarios=True)
    format = TraceFormat.MOCK_LOG if reader.has_requests else TraceFormat.TELEMETRY
    traces = [Trace("", trace.roots, trace.callers) for trace in assemble(records)]
    return trace_file(format, traces, source, reader.warnings + unknown)


class _LineReader:
    def __init__(self) -> None:
        self.scenarios: dict[Span, telemetry.ScenarioLine] = {}
        self.has_requests = False
        self.unknown_lines = 0
        self.warnings: list[str] = []

    def records(self, lines: Iterable[Fields]) -> Iterator[SpanRecord]:
        """Yields the spans. Until a scenario claims one, its trace is its `iteration`, if any."""
        for line in lines:
            kind = line.required("type")
            if kind == "scenario":
                yield self._scenario(line)
            elif kind == "span":
                self.has_requests |= is_mock_request(line)
                if dropped := line.text("dropped"):
                    self.warnings.append(f"Requests left out because the log was full: {dropped}.")
                yield _span(line)
            elif kind not in _TYPES:
                self.unknown_lines += 1

    def _scenario(self, line: Fields) -> SpanRecord:
        iteration = read_record(telemetry.ScenarioLine, line.values, line.where)
        duration_ns = elapsed_ns(iteration.start_ns, iteration.end_ns)
        root = Span(iteration.name, start_ns=iteration.start_ns or 0, duration_ns=duration_ns)
        self.scenarios[root] = iteration
        return SpanRecord(root, "", iteration.id or "")


def _span(line: Fields) -> SpanRecord:
    start_ns = line.time_ns("start_ns")
    span = Span(
        line.name("name") or line.required("name"),
        start_ns=start_ns or 0,
        duration_ns=elapsed_ns(start_ns, line.time_ns("end_ns")),
        traceparent=line.text("traceparent"),
    )
    if is_mock_request(line):
        span.kind, span.method, span.route = SpanKind.CLIENT, line.name("method"), line.text("url")
        span.error = http_error(line.text("status")) if line.values["matched"] else "no mock"
    elif request := _REQUEST_NAME.fullmatch(span.name):
        span.kind, span.method, span.route = SpanKind.CLIENT, request[1], request[2]
    if error := line.values.get("error"):
        span.error = error if isinstance(error, str) else "error"
    parent = line.text("parent")
    parents = (parent,) if parent else ()
    return SpanRecord(
        span, line.name("iteration"), line.text("id"), parents, timed=start_ns is not None
    )


def _measured_traces(
    records: list[SpanRecord], scenarios: dict[Span, telemetry.ScenarioLine]
) -> tuple[list[Trace], list[str]]:
    """Returns the measured iterations, each with the parentless spans that started during it."""
    for record in records:
        record.trace_id = ""
    [whole] = assemble(records)
    roots = [root for root in whole.roots if root in scenarios]
    adopted: dict[Span, list[Span]] = defaultdict(list)
    strays: list[Span] = []
    for span in whole.roots:
        if span not in scenarios:
            root = latest_before(roots, span.start_ns)
            is_during = root.start_ns <= span.start_ns <= root.end_ns
            (adopted[root] if is_during else strays).append(span)
    for root, spans in adopted.items():
        root.children = sorted(root.children + spans, key=by_start)
    traces = [
        Trace(scenarios[root].id or "", [root]) for root in roots if scenarios[root].is_sample
    ]
    failed = sum(run.status is not telemetry.IterationStatus.OK for run in scenarios.values())
    return traces, [
        *count_warning(failed, "Failed or abandoned iterations, which are left out"),
        *count_warning(
            sum(1 for _ in walk(strays)), "Spans outside any iteration, which are left out"
        ),
    ]
