import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.traces.readers import read_traces


def event(phase, ts, name="", tid=1, **fields):
    return {"ph": phase, "ts": ts, "name": name, "pid": 4211, "tid": tid, **fields}


def test_complete_events_nest_by_time_among_begins_and_ends(read, outline):
    events = [
        event("X", 0, "inner", dur=2),
        event("B", 0, "middle"),
        event("E", 5),
        event("X", 5, "next", dur=5),
        event("X", 0, "outer", dur=10),
        event("X", 1, "elsewhere", tid=2, dur=1),
    ]
    assert outline(read(events)) == ["outer", " middle", "  inner", " next", "elsewhere"]


@pytest.mark.parametrize("ending", ["", ",", ",\n", ",\n]"])
def test_an_array_may_be_left_open(read, outline, ending):
    text = json.dumps([event("B", 0, "a"), event("B", 1, "b")])[:-1] + ending
    assert outline(read(text)) == ["a", " b"]


def test_the_process_name_is_the_service_without_its_id(read):
    events = [
        event("X", 0.5, "work", tid=4230, dur=1.25),
        event("M", 0, "process_name", args={"name": "Renderer 4211"}),
        event("M", 0, "thread_name", tid=4230, args={"name": "WorkerPool/4230"}),
    ]
    [span] = read({"traceEvents": events}).traces[0].spans()
    assert span.service == "Renderer"
    assert (span.start_ns, span.duration_ns) == (500, 1250)


def test_async_events_nest_by_id_and_follow_from_the_span_that_began_them(read, outline):
    file = read(
        [
            event("X", 0, "tap", dur=3),
            event("b", 1, "load", id=7),
            event("b", 2, "other", id=8),
            event("b", 4, "parse", id=7, tid=2),
            event("e", 6, "load", id=7, tid=3),
            event("e", 9, "parse", id=7),
        ]
    )
    assert outline(file) == ["tap", " ~load", "  parse", " ~other"]
    assert [span.duration_ns for span in file.traces[0].spans()] == [3000, 5000, 5000, None]


@pytest.mark.parametrize(
    "arrival",
    [
        [event("f", 4, id=1, tid=2), event("X", 5, "run", tid=2, dur=2)],
        [event("f", 5, id=1, tid=2), event("X", 5, "run", tid=2, dur=2)],
        [event("f", 6, id=1, tid=2, bp="e"), event("X", 5, "run", tid=2, dur=2)],
        [event("B", 5, "run", tid=2), event("t", 6, id=1, tid=2), event("E", 7, tid=2)],
        [event("X", 5, "run", tid=2, dur=2, bind_id="0x1", flow_in=True)],
    ],
)
def test_a_flow_takes_work_on_another_thread_under_its_sender(read, outline, arrival):
    post = [event("X", 0, "post", dur=2, bind_id="0x1", flow_out=True), event("s", 1, id=1)]
    assert outline(read(post + arrival)) == ["post", " ~run"]


def test_flows_in_a_circle_lose_no_span(read, outline):
    events = [
        event("X", 0, "a", dur=9),
        event("X", 1, "b", tid=2, dur=9),
        event("s", 2, id=1),
        event("t", 3, id=1, tid=2),
        event("f", 4, id=1, bp="e"),
    ]
    assert outline(read(events)) == ["a", " ~b"]


FEW = st.integers(0, 3)
EVENT = {"ph": st.sampled_from("BEXbeSFstf"), "ts": FEW, "dur": FEW, "tid": FEW, "id": FEW}


@given(st.lists(st.fixed_dictionaries(EVENT), min_size=1, max_size=15))
def test_any_jumble_of_events_gives_a_span_for_each_begin(events):
    file = read_traces(json.dumps(events).encode(), "t")
    assert file.span_count == sum(event["ph"] in "BXbS" for event in events)
    assert all((span.duration_ns or 0) >= 0 for trace in file.traces for span in trace.spans())
