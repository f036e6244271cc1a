from analysis.traces.backend_join import join
from analysis.traces.spans import Span, Trace
from tests.span_depths import walk_with_depth

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
EPOCH_NS = 1_700_000_000 * 10**9


def backend(name, caller="", trace_id=TRACE_ID):
    query = Span("SELECT", start_ns=EPOCH_NS + 5, duration_ns=10)
    root = Span(name, start_ns=EPOCH_NS, duration_ns=40, children=[query])
    return Trace(trace_id, [root], {root: caller})


def request(name, span_id, at):
    return Span(name, start_ns=at, duration_ns=100, traceparent=f"00-{TRACE_ID}-{span_id}-01")


def outline(iterations):
    roots = [root for iteration in iterations for trace in iteration for root in trace.roots]
    return [" " * depth + span.name for span, depth in walk_with_depth(roots)]


def test_a_correlation_id_takes_the_backend_under_the_scenario():
    app = Trace("0AF76519-16cd-43dd-8448-eb211c80319c", [Span("open_chat", duration_ns=100)])
    joined = join([[app]], [backend("serve"), backend("stranger", trace_id="ff")])
    assert outline(joined) == ["open_chat", " serve", "  SELECT"]


def test_requests_of_one_trace_each_get_what_they_called():
    app = Trace("", [request("GET /a", "00000000000000aa", 0), request("GET /b", "bb", 200)])
    joined = join([[app]], [backend("b", caller="bb"), backend("a", caller="aa")])
    assert outline(joined) == ["GET /a", " a", "  SELECT", "GET /b", " b", "  SELECT"]


def test_the_backend_moves_to_the_clock_of_the_phone_and_the_inputs_stay_as_they_were():
    app, served = Trace("", [request("GET /a", "aa", 1000)]), backend("a")
    [[joined]] = join([[app]], [served])
    assert [span.start_ns for span in joined.spans()] == [1000, 1030, 1035]
    assert app.roots[0].children == []
    assert served.roots[0].start_ns == EPOCH_NS


def test_traces_with_no_id_are_not_joined():
    assert outline(join([[Trace("", [Span("app")])]], [backend("a", trace_id="")])) == ["app"]
