from analysis.traces.flows import MAX_SAMPLE_SPANS, Flows, aggregate, align_flows, align_traces
from analysis.traces.paths import names_of
from analysis.traces.spans import Span, Trace
from analysis.traces.tallies import own_time_ns


def iteration(*children, duration_ns=100):
    return [Trace("", [Span("open", duration_ns=duration_ns, children=list(children))])]


def test_calls_are_tallied_per_path_and_iteration():
    first = iteration(Span("user 1", duration_ns=10), Span("user 2", error="HTTP 500"))
    flows = aggregate([first, [], iteration(Span("draw", duration_ns=30))])
    paths = [names_of(path, flows.parents, flows.identities) for path in range(3)]
    assert paths == [("open",), ("open", "user {id}"), ("open", "draw")]
    assert [tally.calls for tally in flows.tallies] == [[1, 2, 0], [1, 0, 1]]
    assert [tally.own_ns for tally in flows.tallies] == [[90, 10, 0], [70, 0, 30]]
    assert flows.tallies[0].errors == flows.tallies[0].unfinished == [0, 1, 0]
    assert flows.empty_iterations == 1


def test_own_time_counts_overlaps_once_and_ignores_what_was_not_waited_for():
    children = [
        Span("a", start_ns=10, duration_ns=30),
        Span("b", start_ns=20, duration_ns=30),
        Span("sent", start_ns=50, duration_ns=20, follows=True),
        Span("overruns", start_ns=90, duration_ns=500),
    ]
    assert own_time_ns(Span("parent", duration_ns=100, children=children)) == 50


def test_the_sample_is_the_median_trace():
    flows = aggregate([iteration(duration_ns=length) for length in (900, 100, 200)])
    assert [sample.spans[0].duration_ns for sample in flows.samples] == [200]


def test_stored_flows_align_as_their_traces_do():
    before = [iteration(Span("a", duration_ns=1), Span("b", duration_ns=2))]
    after = [iteration(Span("c", duration_ns=3), Span("a", duration_ns=4))]
    stored = [Flows.model_validate_json(aggregate(s).model_dump_json()) for s in (before, after)]
    assert align_flows(*stored)[1:] == align_traces(before, after)[1:]


def test_a_very_deep_trace_is_stored_flat():
    span = Span("leaf")
    for _ in range(5_000):
        span = Span("recurse", children=[span])
    flows = Flows.model_validate_json(aggregate([iteration(span)]).model_dump_json())
    assert len(flows.parents) == 5_002
    assert flows.samples[0].left_out == 5_002 - MAX_SAMPLE_SPANS
