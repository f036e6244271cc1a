from hypothesis import given
from hypothesis import strategies as st

from analysis.traces.assembly import SpanRecord, assemble
from analysis.traces.spans import Span, SpanKind
from tests.span_depths import walk_with_depth

CLIENT, SERVER = SpanKind.CLIENT, SpanKind.SERVER


def record(name, id, *parents, follows=(), shared=False, at=0, lasts=10, **fields):
    span = Span(name, start_ns=at or 0, duration_ns=lasts, **fields)
    return SpanRecord(span, "t", id, parents, follows, shared, timed=at is not None)


def outline(*records):
    [trace] = assemble(records)
    return [" " * depth + "~" * s.follows + s.name for s, depth in walk_with_depth(trace.roots)]


def test_children_come_in_order_of_start_whatever_the_order_of_the_file():
    spans = record("b", "3", "1", at=5), record("a", "2", "1", at=1), record("root", "1")
    assert outline(*spans) == ["root", " a", " b"]


def test_the_halves_of_a_shared_id_nest_and_each_keeps_its_own_children():
    assert outline(
        record("query", "3", "2", service="api", at=2),
        record("serve", "2", "1", service="api", kind=SERVER, shared=True, at=1, lasts=5),
        record("call", "2", "1", service="app", kind=CLIENT),
        record("retry", "4", "2", service="app", at=8),
        record("root", "1", service="app"),
    ) == ["root", " call", "  serve", "   query", "  retry"]


def test_a_child_of_a_clashing_id_goes_to_the_span_that_was_running():
    assert outline(
        record("first", "1"),
        record("second", "1", at=100),
        record("late", "2", "1", at=101),
        record("early", "2", "1", at=1),
    ) == ["first", " early", "second", " late"]


def test_a_span_whose_parent_is_missing_is_a_root():
    assert outline(record("root", "1"), record("lost", "2", "9", at=1)) == ["root", "lost"]


def test_of_several_parents_the_first_present_wins_and_a_link_is_the_last_resort():
    assert outline(
        record("a", "1"),
        record("b", "2", at=1),
        record("child", "3", "9", "2", "1", follows=["1"]),
        record("later", "4", "9", follows=["1"]),
    ) == ["a", " ~later", "b", " child"]


def test_a_cycle_opens_at_its_earliest_span():
    assert outline(
        record("tail", "4", "3", at=3),
        record("c", "3", "2", at=2),
        record("a", "1", "3"),
        record("b", "2", "1", at=1),
        record("own parent", "5", "5", at=9),
    ) == ["a", " b", "  c", "   tail", "own parent"]


def test_a_span_with_no_timestamp_takes_the_time_of_its_neighbours():
    records = (
        record("root", "1", at=None),
        record("a", "2", "1", at=70),
        record("b", "3", "2", at=None),
    )
    assert [span.start_ns for span in assemble(records)[0].spans()] == [70, 70, 70]


def test_a_server_with_a_skewed_clock_moves_into_its_caller_with_its_children():
    [trace] = assemble(
        [
            record("call", "1", kind=CLIENT, at=1000, lasts=100),
            record("serve", "2", "1", kind=SERVER, at=10, lasts=80),
            record("query", "3", "2", at=15),
        ]
    )
    assert [span.start_ns for span in trace.spans()] == [1000, 1010, 1015]


def test_a_very_deep_trace_is_built_walked_shown_and_freed():
    [trace] = assemble(record("s", str(n), str(n - 1), at=n) for n in range(100_000))
    assert max(depth for _, depth in walk_with_depth(trace.roots)) == 99_999
    assert len(repr(trace) + repr(trace.roots)) < 500
    assert trace.roots[0] != trace.roots[0].children[0]
    del trace


IDS = st.sampled_from("12345")
LINKS = st.tuples(
    IDS,
    st.lists(IDS, max_size=2),
    st.lists(IDS, max_size=2),
    st.booleans(),
    st.none() | st.integers(0, 5),
    st.sampled_from(SpanKind),
)


@given(st.lists(LINKS, min_size=1, max_size=12))
def test_every_span_appears_exactly_once_whatever_the_links(links):
    records = [
        record(str(n), id, *parents, follows=follows, shared=shared, at=at, kind=kind)
        for n, (id, parents, follows, shared, at, kind) in enumerate(links)
    ]
    assert sorted(int(name.strip(" ~")) for name in outline(*records)) == list(range(len(links)))
