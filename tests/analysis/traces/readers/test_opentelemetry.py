"""One trace, as each exporter of OpenTelemetry writes it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from analysis.errors import BadInput
from analysis.traces.readers import read_traces

TRACE, ROOT, CHILD = "ab" * 16, "01" * 8, "02" * 8
# The id, parent, name, OTLP's kind, start and end in seconds, error and route of each span.
SPANS = [(CHILD, ROOT, "db", 3, 2, 3, "it's bad", ""), (ROOT, "", "GET", 2, 1, 5, "", "/feed")]


def python(id, parent, name, kind, start, end, error, route, indent=4):
    span = {
        "name": name,
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{id}", "trace_state": "[]"},
        "kind": "SpanKind.SERVER" if kind == 2 else "SpanKind.CLIENT",
        "parent_id": f"0x{parent}" if parent else None,
        "start_time": f"1970-01-01T00:00:0{start}.000000Z",
        "end_time": f"1970-01-01T00:00:0{end}.000000Z",
        "status": {"status_code": "ERROR" if error else "UNSET", "description": error},
        "attributes": {"http.route": route, "ratio": float("nan")},
        "resource": {"attributes": {"service.name": "feed"}},
    }
    return json.dumps(span, indent=indent)


def go(id, parent, name, kind, start, end, error, route):
    span = {
        "Name": name,
        "SpanContext": {"TraceID": TRACE, "SpanID": id},
        "Parent": {"SpanID": parent or "0" * 16},
        "SpanKind": kind,
        "StartTime": f"1970-01-01T01:00:0{start}.000000001+01:00",
        "EndTime": f"1970-01-01T01:00:0{end}.000000001+01:00",
        "Attributes": [{"Key": "http.route", "Value": {"Type": "STRING", "Value": route}}],
        "Links": None,
        "Status": {"Code": "Error" if error else "Unset", "Description": error},
        "Resource": [{"Key": "service.name", "Value": {"Type": "STRING", "Value": "feed"}}],
    }
    return json.dumps(span, separators=(",", ":"))


def node(id, parent, name, kind, start, end, error, route):
    context = f"{{\n    spanId: '{parent}'\n  }}" if parent else "undefined"
    return f"""{{
  resource: {{ attributes: {{ 'service.name': 'feed' }} }},
  traceId: '{TRACE}',
  parentSpanContext: {context},
  name: '{name}',
  id: '{id}',
  kind: {kind - 1},
  timestamp: {start}000000,
  duration: {end - start}000000.0,
  attributes: {{ sizes: [ 1, ... 2 more items ], odd: `'}}"`, 'http.route': '{route}' }},
  status: {{ code: {2 if error else 0}, message: "{error}" }},
  events: [ {{ name: 'exception', attributes: {{ stack: 'a\\n' +
    '  at {{' }}, time: [Array] }} ]
}}"""


def resource_spans(id, parent, name, kind, start, end, error, route):
    span = {"traceId": TRACE, "spanId": id, "parentSpanId": parent, "name": name, "kind": kind}
    span |= {"startTimeUnixNano": str(start * 10**9), "endTimeUnixNano": str(end * 10**9)}
    span |= {"status": {"code": 2 if error else 0, "message": error}}
    span |= {"attributes": [{"key": "http.route", "value": {"stringValue": route}}]}
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "feed"}}]}
    return {"resource": resource, "scopeSpans": [{"spans": [span]}]}


def java(*span):
    prefix = "01-02 03:04:05.678  8  9 I OtlpJsonLoggingSpanExporter: "
    return prefix + json.dumps(resource_spans(*span), separators=(",", ":"))


def protobuf(id, parent, name, kind, start, end, error, route):
    resource = (traces := TracesData()).resource_spans.add()
    resource.resource.attributes.add(key="service.name", value={"string_value": "feed"})
    resource.scope_spans.add().spans.add(
        trace_id=bytes.fromhex(TRACE),
        span_id=bytes.fromhex(id),
        parent_span_id=bytes.fromhex(parent),
        name=name,
        kind=kind,
        start_time_unix_nano=start * 10**9,
        end_time_unix_nano=end * 10**9,
        status={"code": 2 if error else 0, "message": error},
        attributes=[{"key": "http.route", "value": {"string_value": route}}],
    )
    return traces.SerializeToString()


def among_logs(printed):
    return "".join(f"Listening on {{port}}\n{printed(*span)}\n" for span in SPANS).encode()


SAVED = {
    "python": among_logs(python),
    "python end to end": "".join(python(*span) for span in SPANS).encode(),
    "python lines": "\n".join(python(*span, indent=None) for span in SPANS).encode(),
    "go": among_logs(go),
    "node": among_logs(node),
    "node on Windows": among_logs(node).replace(b"\n", b" \r\n"),
    "node in a terminal": among_logs(node).replace(b"kind: ", b"kind: \x1b[33m"),
    "array": json.dumps([{"resourceSpans": [resource_spans(*it)]} for it in SPANS]).encode(),
    "java in logcat": among_logs(java),
    "otlp on stdout": among_logs(lambda *it: json.dumps({"resourceSpans": [resource_spans(*it)]})),
    "protobuf": b"".join(protobuf(*span) for span in SPANS),
    "collector": b"".join(len(it := protobuf(*span)).to_bytes(4) + it for span in SPANS),
}


@pytest.mark.parametrize("exporter", SAVED)
def test_every_exporter_gives_the_same_trace(read, outline, exporter):
    file = read(SAVED[exporter])
    assert (file.format, file.warnings, outline(file)) == ("otlp", (), ["GET", " db"])
    assert file.traces[0].trace_id == TRACE
    assert [
        (s.service, s.kind, s.route, s.start_ns, s.duration_ns, s.error)
        for s in file.traces[0].spans()
    ] == [
        ("feed", "server", "/feed", 10**9, 4 * 10**9, ""),
        ("feed", "client", "", 2 * 10**9, 10**9, "it's bad"),
    ]


@pytest.mark.parametrize("exporter", ["python", "node", "java in logcat"])
def test_a_printed_span_that_is_cut_off_is_left_out_with_a_warning(read, outline, exporter):
    file = read(SAVED[exporter][:-40])
    assert outline(file) == ["db"]
    assert "cut off" in file.warnings[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SAVED["collector"][:-9], "damaged, cut off"),
        (f"INFO: 'db' : {TRACE} {CHILD} CLIENT [tracer: a:] {{}}", "OtlpJsonLoggingSpanExporter"),
    ],
    ids=["protobuf", "Java's plain logging"],
)
def test_what_cannot_give_a_trace_is_refused_with_the_fix(read, data, message):
    with pytest.raises(BadInput, match=message):
        read(data)


@given(st.sampled_from(list(SAVED.values())), st.integers(0, 900), st.sampled_from(b"{}[]'\"\n\0:"))
def test_damage_anywhere_gives_a_refusal_or_no_more_spans(data, place, damage):
    try:
        count = read_traces(data[:place] + bytes([damage]) + data[place + 1 :], "t").span_count
    except BadInput:
        return
    assert count <= 2
