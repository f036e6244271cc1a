import zlib

import pytest

TEXT = """\
# tracer: nop
     com.example-4211  ( 4211) [000] ...1 10.000001: tracing_mark_write: E|4211
     com.example-4211  ( 4211) [000] ...1 10.000002: tracing_mark_write: B|4211|open|chat
     com.example-4211  ( 4211) [000] ...1 10.000003: tracing_mark_write: B|4211|instant
     com.example-4211  ( 4211) [000] ...1 10.000003: tracing_mark_write: E
     com.example-4211  ( 4211) [000] ...1 10.000003: tracing_mark_write: B|4211|bind
     com.example-4211  ( 4211) [000] ...1 10.000004: tracing_mark_write: S|4211|load|7
     com.example-4211  ( 4211) [000] ...1 10.000004: tracing_mark_write: C|4211|items|3
     com.example-4211  ( 4211) [000] ...1 10.000005: tracing_mark_write: E|4211
     com.example-4211  ( 4211) [000] ...1 10.000006: tracing_mark_write: G|4211|net|fetch|7
     com.example-4211  ( 4211) [000] ...1 10.000007: tracing_mark_write: E|4211
   binder:4211_2-4230  (-----) [001] ...1 10.000008: tracing_mark_write: F|4211|load|7
           <...>-4230  [001] 10.000009: tracing_mark_write: H|4211|net|7
           <...>-4230  [001] 10.000009: tracing_mark_write: B|4211|never ends
"""


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.partition("\n")[2],
        TEXT.replace("\n", "\\n\\\n"),
        f"<!DOCTYPE html>\n<script>\n{TEXT}</script>",
        b"capturing trace... done\nTRACE:\n" + zlib.compress(TEXT.encode()),
        TEXT.replace("H|4211|net|7", "H|4211|net|fetch|7"),
    ],
    ids=["plain", "no header", "escaped", "page", "compressed", "named end"],
)
def test_markers_nest_on_their_thread(read, outline, saved):
    expected = ["open|chat", " instant", " bind", "  ~load", " ~fetch", "never ends"]
    assert outline(read(saved)) == expected


def test_spans_have_durations_and_the_name_of_their_main_thread(read):
    file = read(TEXT)
    spans = list(file.traces[0].spans())
    assert [span.duration_ns for span in spans] == [5000, 0, 2000, 4000, 3000, None]
    assert {span.service for span in spans} == {"com.example"}
    assert "t: Ends of spans that began before the trace did: 1." in file.warnings
