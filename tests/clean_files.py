"""A small, clean file of each kind that users write or export, and what Pacegate reads in it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from analysis.behaviour.reader import read_behaviour_at
from analysis.blame.contracts import read_contract
from analysis.field.sides import read_field_path
from analysis.formats.r8.mapping import read_mapping
from analysis.formats.samples.csv_file import read_history
from analysis.formats.samples.sides import read_side
from analysis.formats.text import read_bytes
from analysis.traces.readers import read_traces
from devices.mock.bundle import pack_mocks
from devices.suite.reader import read_suite
from tests.span_depths import walk_with_depth


class CleanFile(NamedTuple):
    read: Callable[[Path], object]
    text: str
    """Holds the name café and, if it holds any measure, the number 1250."""


def samples(path):
    return read_side([path])


def field(path):
    return read_field_path(path)


def history(path):
    return read_history(read_bytes(path), str(path))


def contract(path):
    return read_contract(read_bytes(path), str(path))


def mocks(path):
    return pack_mocks([path]).decode().replace(path.name, "")


def mapping(path):
    return read_mapping(path).restore_stack("at a.b.c(SourceFile:2)\nat a.d.e(SourceFile)")


def traces(path):
    file = read_traces(read_bytes(path), path.name)
    return file.format, [
        (depth, span.service, span.name, span.start_ns, span.duration_ns)
        for trace in file.traces
        for span, depth in walk_with_depth(trace.roots)
    ]


def document(value):
    return json.dumps(value, ensure_ascii=False, indent=1) + "\n"


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


TELEMETRY = lines(
    {"type": "scenario", "name": "café", "id": "1", "start_ns": 0, "end_ns": 1250},
    {"type": "span", "name": "load", "id": "2", "parent": "1", "start_ns": 5, "end_ns": 90},
    {"type": "metric", "scenario": "café", "name": "rows", "value": 2.5, "unit": "count"},
    {"type": "call", "name": "price", "input": ["café"], "output": {"cents": 3}},
)
REQUEST = {"type": "span", "name": "POST /café", "id": "m", "method": "POST", "url": "/café"}
REQUEST |= {"matched": True, "status": 200, "body": '{"a": 1}', "start_ns": 1, "end_ns": 1250}
ENTRY = {
    "startedDateTime": "2026-01-01T10:00:00Z",
    "time": 1250,
    "request": {"method": "GET", "url": "https://example.com/café?page=1"},
    "response": {"status": 200, "content": {"text": "café", "mimeType": "text/plain"}},
}
STUB = {
    "request": {"method": "GET", "urlPathPattern": "/café/[0-9]+"},
    "response": {"status": 200, "jsonBody": {"a": 1}, "fixedDelayMilliseconds": 1250},
}
BENCHMARK = {"name": "café", "className": "a.B", "metrics": {"timeMs": {"runs": [1.5, 1250]}}}
OTLP = {"traceId": "a", "spanId": "b", "name": "café"}
OTLP |= {"startTimeUnixNano": "1", "endTimeUnixNano": 1250}
JAEGER = {"traceID": "a", "spanID": "b", "operationName": "café", "startTime": 1, "duration": 1250}
ZIPKIN = {"traceId": "a", "id": "b", "name": "café", "timestamp": 1, "duration": 1250}
CHROME = {"ph": "X", "name": "café", "pid": 1, "tid": 1, "ts": 1, "dur": 1250}

CLEAN_FILES = {
    "samples.csv": CleanFile(
        samples,
        "scenario,metric,value,unit,round\n"
        "café,duration,381.25,ms,1\ncafé,duration,1250,ms,1\nfeed,duration,12.5,ms,2\n",
    ),
    "field.csv": CleanFile(
        field,
        "scenario,value,device_model,os_version,install\n"
        "café,381.25,Pixel 6,14,a1\ncafé,1250,Pixel 6,13,b2\nfeed,12.5,Moto G,14,a1\n",
    ),
    "history.csv": CleanFile(
        history,
        "commit,scenario,metric,value,unit\n"
        "9e1f,café,duration,381.25,ms\n9e1f,café,duration,12.5,ms\n07ab,café,duration,1250,ms\n",
    ),
    "contract.csv": CleanFile(
        contract,
        "call_stack,response_time_ms\nmain,381.25\nmain,1250\nmain > café,12.5\nmain > café,14\n",
    ),
    "contract.toml": CleanFile(contract, 'factor = 1.5\n\n[budgets]\n"main > café" = 1250\n'),
    "pacegate.toml": CleanFile(
        read_suite,
        'threshold = 7.5\n\n[scenarios."café"]\nstart = "cold"\nbudget = 1250\n\n'
        "[[traces.rewrite]]\npattern = 'order-[a-z]+'\n\n"
        '[[mocks.stubs]]\nrequest = { url = "/a" }\nresponse = { body = "b" }\n',
    ),
    "jetpack.json": CleanFile(samples, document({"benchmarks": [BENCHMARK]})),
    "flashlight.json": CleanFile(
        samples,
        document({"name": "café", "iterations": [{"time": 1250, "measures": [{"fps": 6}]}]}),
    ),
    "reassure.perf": CleanFile(
        samples, lines({"metadata": {}}, {"name": "café", "durations": [1.5, 1250]})
    ),
    "telemetry-samples.jsonl": CleanFile(samples, TELEMETRY),
    "telemetry-spans.jsonl": CleanFile(traces, TELEMETRY),
    "telemetry-calls.jsonl": CleanFile(read_behaviour_at, TELEMETRY),
    "mock-log.jsonl": CleanFile(traces, lines(REQUEST, REQUEST | {"id": "n"})),
    "mocks.har": CleanFile(mocks, document({"log": {"entries": [ENTRY]}})),
    "wiremock.json": CleanFile(mocks, document({"mappings": [STUB]})),
    "trace.har": CleanFile(traces, document({"log": {"entries": [ENTRY]}})),
    "otlp.json": CleanFile(
        traces, document({"resourceSpans": [{"scopeSpans": [{"spans": [OTLP]}]}]})
    ),
    "jaeger.json": CleanFile(traces, document({"data": [{"traceID": "a", "spans": [JAEGER]}]})),
    "zipkin.json": CleanFile(traces, document([ZIPKIN])),
    "chrome.json": CleanFile(traces, document({"traceEvents": [CHROME]})),
    "atrace.txt": CleanFile(
        traces,
        "# tracer: nop\n"
        " chat-700 ( 700) [001] ...1 10.000100: tracing_mark_write: B|700|café\n"
        " chat-700 ( 700) [001] ...1 10.000300: tracing_mark_write: E|700\n",
    ),
    "mapping.txt": CleanFile(
        mapping,
        "com.example.Chat -> a.b:\n    1:3:void café():10:12 -> c\n"
        "com.example.Feed -> a.d:\n    void load() -> e\n",
    ),
}
