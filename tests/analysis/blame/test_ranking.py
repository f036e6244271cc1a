import copy
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.blame.findings import Blame
from analysis.blame.ranking import blame
from analysis.errors import BadInput
from analysis.reports.blame.html import render_blame
from analysis.traces.identity import TraceRules
from analysis.traces.readers import read_iterations
from analysis.traces.spans import Span, Trace
from tests.call_trees import call, chat, named, play, statuses

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def between(before, after, **options):
    return blame(play(before, 1, **options), play(after, 2, **options))


@pytest.mark.parametrize(
    ("after", "suspect", "added_ms"),
    [
        (chat(query_ms=70), ("open_chat;load;query", "self_time"), 30),
        (chat(draws=3), ("open_chat;render;draw", "calls"), 40),
        (chat(call("log", 10, call("write", 20))), ("open_chat;render;log", "new"), 30),
        (chat(parallel=False), ("open_chat;network", "composition"), 20),
    ],
)
@pytest.mark.parametrize("noise", [0, 0.07])
def test_each_cause_is_named_where_it_arises_and_nowhere_else(after, suspect, added_ms, noise):
    found = between(chat(), after, noise=noise)
    assert named(found) == [suspect]
    assert found.suspects[0].added_ms == pytest.approx(added_ms, rel=0.15)
    assert found.explained_pct > 75
    assert statuses(found)["open_chat"] == statuses(found)[suspect[0]] == "red"
    assert Blame.model_validate_json(found.model_dump_json()) == found


def test_the_sentence_gives_the_suspect_and_its_share():
    assert between(chat(), chat(query_ms=70, draws=2), noise=0).sentence == (
        "Top suspect: query spends 70 ms on its own work, not 40 ms, "
        "which adds 30 ms (60% of the 50 ms regression)."
    )


@pytest.mark.parametrize(
    ("saved_ms", "share"),
    [(0, "100% of the 30 ms"), (2, "about all of the 28 ms"), (10, "more than the 20 ms")],
)
def test_a_suspect_larger_than_the_regression_is_given_no_percentage(saved_ms, share):
    before = call("run", 9, call("a", 40), call("b", 20))
    after = call("run", 9, call("a", 70), call("b", 20 - saved_ms))
    assert between(before, after, noise=0).sentence.endswith(f"adds 30 ms ({share} regression).")


def test_one_function_under_two_callers_is_two_paths():
    def tree(parse_ms):
        return call(
            "run", 9, call("a", 5, call("parse", parse_ms)), call("b", 5, call("parse", 20))
        )

    found = between(tree(20), tree(10), noise=0)
    assert (statuses(found)["run;a;parse"], statuses(found)["run;b;parse"]) == ("green", "yellow")
    assert found.sentence == "No suspect: no call path is clearly slower."


def test_work_off_the_critical_path_ranks_below_less_work_on_it():
    first, second = between(chat(), chat(avatar_ms=48, query_ms=52)).suspects
    assert (first.path[-1], second.path[-1]) == ("query", "avatar")
    assert second.work_ms > first.work_ms
    assert second.added_ms == 0


def test_slack_absorbs_part_of_a_slowdown():
    [suspect] = between(chat(), chat(avatar_ms=90), noise=0).suspects
    assert (suspect.work_ms, suspect.added_ms) == (70, 30)


def test_work_that_is_not_waited_for_adds_nothing():
    found = between(*(chat(call("upload", ms, follows=True)) for ms in (5, 300)))
    assert named(found) == [("open_chat;render;upload", "self_time")]
    assert found.sentence.endswith("though the scenario does not wait for it.")


def test_a_saving_elsewhere_does_not_excuse_a_slowdown():
    [suspect] = between(chat(), chat(query_ms=60, fetch_ms=40), noise=0).suspects
    assert (suspect.path[-1], suspect.added_ms) == ("query", 20)
    sentence = between(chat(), chat(query_ms=80, fetch_ms=40), noise=0).sentence
    assert sentence.endswith("adds 40 ms (more than the 20 ms regression).")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (chat(call("old", 30)), chat(call("renamed", 30))),
        (chat(call("work", 50)), chat(call("work", 20, call("got_a_span", 30)))),
        (chat(call("work", 30)), chat(call("wrapper", 0, call("work", 30)))),
        (chat(call("insert", 50)), chat(*[call("insert", 5)] * 10)),
        (chat(*[call("insert", 5)] * 10), chat(call("insert", 50))),
        (chat(), chat(avatar_ms=5)),
    ],
    ids=["renamed", "instrumented", "wrapped", "split", "batched", "faster beside another"],
)
def test_work_that_only_moved_is_no_suspect(before, after):
    assert named(between(before, after)) == []


def test_noise_caches_and_install_offsets_name_nobody():
    tree = chat(call("disk", 30, call("read", 10), chance=0.7))
    pairs = ((play(tree, seed), play(tree, -seed, pace=1.02)) for seed in range(1, 51))
    assert sum(bool(blame(*pair).suspects) for pair in pairs) == 0


def test_a_slower_phone_names_nobody_and_hides_nobody():
    drifted = blame(play(chat(), 1), play(chat(), 2, pace=1.18))
    assert named(drifted) == []
    assert "all paths slowed alike" in drifted.sentence
    found = blame(play(chat(), 1), play(chat(query_ms=70), 2, pace=1.18))
    assert named(found) == [("open_chat;load;query", "self_time")]


def test_everything_twice_as_slow_is_not_excused():
    found = blame(play(chat(), 1), play(chat(), 2, pace=2))
    assert found.suspects
    assert "same phone" in found.warnings[0]


def test_one_pause_makes_no_suspect():
    after = play(chat(), 2, iterations=9) + play(chat(query_ms=4000), 3, iterations=1)
    assert named(blame(play(chat(), 1), after)) == []


def test_one_trace_a_side_gives_leads_and_no_suspect_however_many_calls_it_has():
    found = between(*(chat(*[call("bind", ms)] * 100) for ms in (1, 2)), iterations=1)
    assert found.suspects == ()
    assert [lead.path[-1] for lead in found.leads] == ["bind"]
    assert set(statuses(found).values()) == {"yellow"}
    assert "a test needs 3 iterations a side, and there are 1 and 1" in found.sentence


def test_one_trace_a_side_without_noise_names_a_suspect():
    found = between(chat(), chat(query_ms=48), iterations=1, noise=0)
    assert named(found) == [("open_chat;load;query", "self_time")]
    assert "too few iterations" in found.warnings[0]


def test_a_large_fault_that_three_iterations_cannot_prove_is_a_lead():
    slow = chat(query_ms=70)
    found = [blame(play(chat(), seed, 3), play(slow, -seed - 1, 3)) for seed in range(10)]
    assert {(one.suspects or one.leads)[0].path[-1] for one in found} == {"query"}
    assert any(one.leads for one in found)


def test_a_callee_is_named_though_the_calls_after_it_seem_not_to_wait():
    after = play(chat(), 2, noise=0.02)
    for [trace] in after:
        load = trace.roots[0].children[0]
        for span in (trace.roots[0], load, load.children[0]):
            span.duration_ns += 30_000_000
    found = blame(play(chat(), 1, noise=0.02), after)
    assert named(found) == [("open_chat;load;query", "self_time")]
    assert found.suspects[0].added_ms == pytest.approx(30, rel=0.1)


def test_five_iterations_find_a_clear_fault():
    found = between(chat(), chat(call("log", 20), query_ms=90), iterations=5)
    assert [cause for _, cause in named(found)] == ["self_time", "new"]


def test_excluded_spans_blame_neither_themselves_nor_their_callers():
    rules = TraceRules(exclude=("query",))
    found = blame(play(chat(), 1), play(chat(query_ms=140), 2), rules)
    assert named(found) == []
    assert found.sentence.endswith("no one call path accounts for it.")


def test_a_root_that_never_ended_still_passes_on_its_callees_time():
    sides = play(chat(), 1), play(chat(query_ms=70), 2)
    for [trace] in sides[0] + sides[1]:
        trace.roots[0].duration_ns = None
    [suspect] = blame(*sides).suspects
    assert suspect.added_ms == pytest.approx(30, rel=0.15)


def test_a_side_without_traces_is_not_compared():
    found = blame(play(chat(), 1), [[]])
    assert (found.compared, found.sentence) == (False, "No suspect: after has no spans.")


def test_a_trace_too_deep_to_list_is_refused():
    span = Span("recurse", duration_ns=1)
    for _ in range(4000):
        span = Span("recurse", duration_ns=1, children=[span])
    with pytest.raises(BadInput, match="4,001 calls deep"):
        blame([[Trace("", [span])]], [[Trace("", [span])]])


def odd_spans(children):
    return st.builds(
        Span,
        st.sampled_from("ab"),
        start_ns=st.integers(0, 10**7),
        duration_ns=st.none() | st.integers(0, 10**7),
        follows=st.booleans(),
        children=children,
    )


odd_trees = odd_spans(st.lists(odd_spans(st.lists(odd_spans(st.just([])), max_size=2)), max_size=2))
odd_sides = st.lists(odd_trees.map(lambda root: [Trace("", [root])]), max_size=4)


@given(odd_sides, odd_sides)
def test_any_timeline_gives_a_blame_that_can_be_stored_and_drawn(before, after):
    found = blame(before, after)
    assert Blame.model_validate_json(found.model_dump_json()) == found
    assert all(0 <= suspect.added_ms <= suspect.work_ms for suspect in found.suspects)
    assert "nan" not in render_blame(found)


def replay(span, random, slow, start_ns):
    """A copy with noise in every gap between calls, and 30 ms more in the slow span."""
    again = copy.copy(span)
    again.start_ns, again.children = start_ns, []
    recorded_ns, now_ns = span.start_ns, start_ns
    for child in span.children:
        if child.start_ns < recorded_ns:
            begins_ns = start_ns + child.start_ns - span.start_ns
        else:
            begins_ns = now_ns + round((child.start_ns - recorded_ns) * random.gauss(1, 0.07))
        again.children.append(replay(child, random, slow, begins_ns))
        recorded_ns, now_ns = max(recorded_ns, child.end_ns), max(now_ns, again.children[-1].end_ns)
    now_ns += round((span.end_ns - recorded_ns) * random.gauss(1, 0.07))
    again.duration_ns = now_ns - start_ns + 30_000_000 * (span is slow)
    return again


def test_a_slowdown_planted_in_any_span_of_the_yelp_trace_is_found(corpus):
    [[trace]] = read_iterations(corpus / "traces/zipkin-yelp.json")
    random = Random(0)
    for place, planted in enumerate(trace.spans()):
        before, after = (
            [[Trace("", [replay(trace.roots[0], random, slow, 0)])] for _ in range(10)]
            for slow in (None, planted)
        )
        found = blame(before, after)
        [suspect] = found.suspects
        assert (suspect.index, suspect.cause) == (place, "self_time")
        assert found.paths[place].service == planted.service
        assert suspect.work_ms == pytest.approx(30, abs=2 + planted.duration_ns * 1e-7)
