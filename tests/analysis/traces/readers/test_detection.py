import csv
import gzip
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.traces.readers import NotATrace, read_traces

ZIPKIN = [{"traceId": "a", "id": "1", "name": "café", "timestamp": 1, "duration": 2}]
FORMATS = {"ftrace-text": "atrace", "chrome-trace": "chrome", "zipkin-v2": "zipkin"}


def test_the_corpus_reads_as_its_manifest_says(corpus, read):
    with (corpus / "MANIFEST.tsv").open() as manifest:
        rows = [r for r in csv.DictReader(manifest, delimiter="\t") if r["file"][:7] == "traces/"]
    assert rows
    for row in rows:
        word = row["expected"].split()[0]
        said = {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)\b", row["expected"])}
        spans = said.get("spans", said.get("B", 0) + said.get("X", 0))
        data = (corpus / row["file"]).read_bytes()
        for file in (read(data), read(gzip.compress(data, 1))):
            assert (file.format, file.span_count) == (FORMATS.get(word, word), spans), row["file"]
            assert len(file.traces) == said.get("traces", min(spans, 1))
        if "max_duration_us" in said:
            longest_ns = max(span.duration_ns or 0 for span in file.traces[0].spans())
            assert longest_ns == said["max_duration_us"] * 1000
            assert len(file.traces[0].roots) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(read, outline, encoding):
    text = "\n" + json.dumps(ZIPKIN, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert outline(read(text.encode(encoding))) == ["café"]


@pytest.mark.parametrize("data", [b"hello", b'{"a": 1}', b"[]", b"PK\x03\x04", b"\n\x02\x18\x01"])
def test_a_file_of_another_kind_is_told_what_a_trace_can_be(read, data):
    with pytest.raises(NotATrace, match="Zipkin v2"):
        read(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "t is empty"),
        (json.dumps(ZIPKIN)[:-9], "cut off"),
        ('[{"traceId": "a", "id": "1", "duration": NaN}]', "NaN"),
        ('[{"traceId": "a", "id": "1", "duration": "nan"}]', "duration is 'nan'"),
        ('[{"traceId": "a", "id": "1", "duration": 1e300}]', "64 bits"),
        ('[{"traceId": "a", "id": "1"}, {"traceId": "a"}]', "t, item 2: id is missing"),
        ('[{"traceId": "a", "id": "1", "binaryAnnotations": []}]', "Zipkin v1"),
        ('{"traceEvents": [{"ph": "B"}]}', "traceEvents item 1: ts is missing"),
        ('{"type": "span", "name": "a"}\n\n{"type": "span"}', "line 3: name is missing"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_trace_is_refused_with_the_place_and_the_cause(read, text, message):
    with pytest.raises(BadInput, match=message) as caught:
        read(text)
    assert not isinstance(caught.value, NotATrace)


SEEDS = [
    ZIPKIN,
    {
        "data": [
            {"spans": [{"spanID": "1", "tags": [{"key": "a"}], "references": [{"spanID": "1"}]}]}
        ]
    },
    {
        "resourceSpans": [
            {"scopeSpans": [{"spans": [{"traceId": "a", "spanId": "b", "status": {}}]}]}
        ]
    },
    {
        "log": {
            "entries": [{"startedDateTime": "2026-01-01", "request": {"url": "/", "method": "GET"}}]
        }
    },
    [{"ph": "X", "ts": 1, "dur": 1, "pid": 1}, {"ph": "b", "ts": 1, "id2": {"local": 1}}],
    {"type": "scenario", "name": "a", "id": "1", "start_ns": 1, "end_ns": 2},
    {"type": "span", "name": "a", "matched": True, "url": "/", "status": 200, "start_ns": 1},
]
ODD = st.sampled_from(
    [None, True, -1, 1e308, 10**400, "", "x", "²", "=", [], [[]], [1], {}, {"a": 1}]
)


def spoiled(value, draw):
    if isinstance(value, dict | list) and value and draw(st.integers(0, 5)):
        copy = value.copy()
        key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
        copy[key] = spoiled(copy[key], draw)
        return copy
    return draw(ODD)


@pytest.mark.parametrize("seed", SEEDS)
@given(data=st.data())
def test_a_spoiled_trace_is_read_or_refused_and_never_crashes(seed, data):
    with suppress(BadInput):
        file = read_traces(json.dumps(spoiled(seed, data.draw)).encode(), "t")
        assert file.span_count == sum(len(list(trace.spans())) for trace in file.traces)
