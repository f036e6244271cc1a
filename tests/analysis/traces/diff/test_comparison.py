from random import Random

import pytest

from analysis.traces.diff.changes import NodeStatus, TraceDiff
from analysis.traces.diff.comparison import diff_flows, diff_traces
from analysis.traces.diff.edit_script import edit_scripts
from analysis.traces.flows import aggregate
from analysis.traces.identity import TraceRules
from analysis.traces.readers import read_iterations
from analysis.traces.spans import Span, Trace

ALWAYS = range(100)


def call(name, own_ms=10, *children, parallel=False, runs=ALWAYS, fails=()):
    """Plays one span. `runs` and `fails` are the iterations in which it does so."""

    def play(run, start_ns, random):
        if run not in runs:
            return None
        span = Span(name.format(id=random.randrange(10**6)), start_ns=start_ns)
        end_ns = start_ns
        for child in random.sample(children, len(children)) if parallel else children:
            if played := child(run, start_ns if parallel else end_ns, random):
                span.children.append(played)
                end_ns = max(end_ns, played.end_ns)
        span.duration_ns = end_ns - start_ns + round(own_ms * 1e6 * random.gauss(1, 0.05))
        span.error = "HTTP 500" if run in fails else ""
        return span

    return play


def side(*roots, iterations=10, seed=0):
    random = Random(seed)
    return [
        [Trace("", [span]) for root in roots if (span := root(run, 0, random))]
        for run in range(iterations)
    ]


def diff(before, after, iterations=(10, 10), **options):
    """Of one flow, `open`, given its children on each side."""
    sides = (
        side(call("open", 10, *children), iterations=count, seed=seed)
        for seed, (children, count) in enumerate(zip((before, after), iterations, strict=True))
    )
    return diff_traces(*sides, **options)


def found(result):
    return [(change.kind, " > ".join(change.path[1:])) for change in result.changes]


USER = call("GET /users/{id}", 10, call("query"))
DRAW = call("draw")


def test_fresh_ids_noise_and_the_order_of_concurrent_siblings_are_no_change():
    tree = [call("load", 5, USER, DRAW, call("read"), parallel=True)]
    result = diff(tree, tree)
    assert not result.changes
    assert result.summary.edges_changed_pct == 0


@pytest.mark.parametrize("iterations", [(1, 1), (10, 10), (1, 10), (12, 4)])
def test_structure_is_judged_with_any_number_of_iterations(iterations):
    before = [USER, call("save"), call("lost", 10, DRAW)]
    after = [*[USER] * 12, call("save", fails=ALWAYS), call("fresh", 10, DRAW, USER)]
    result = diff(before, after, iterations)
    assert [change.sentence for change in result.changes] == [
        "save now fails",
        "now calls GET /users/{id} 12 times, not once",
        "now calls fresh",
        "no longer calls lost",
    ]
    assert [(c.before, c.after) for c in result.changes] == [(0, 1), (1, 12), (0, 1), (1, 0)]


def test_one_trace_a_side_says_that_latency_was_not_compared():
    result = diff([call("a", 10)], [call("a", 100)], (1, 1))
    assert not result.changes
    assert "Latency was not compared" in result.summary.warnings[0]


def test_a_span_that_gains_a_child_stays_the_same_span():
    result = diff([call("load", 20)], [call("load", 10, DRAW)])
    assert found(result) == [("added", "load > draw")]


@pytest.mark.parametrize(
    ("before", "after"), [([3], range(1, 10)), ([], [2, 5]), (ALWAYS, [*range(7)])]
)
def test_a_span_that_comes_and_goes_is_no_change(before, after):
    assert not diff([call("miss", 500, runs=before)], [call("miss", 500, runs=after)]).changes


def test_a_cache_that_stops_working_is_a_change():
    [change] = diff([call("miss", runs=[4])], [call("miss")]).changes
    assert change.sentence == "now calls miss in 10 of 10 iterations, not 1 of 10"


def test_a_count_changes_behind_a_cache():
    before, after = call("miss", 5, USER, runs=range(7)), call("miss", 5, USER, USER, runs=range(6))
    assert found(diff([before], [after])) == [("count", "miss > GET /users/{id}")]


def test_a_count_that_steps_behind_a_cache_needs_less_evidence_if_no_count_wanders():
    before, after = call("miss", 5, USER, runs=range(3)), call("miss", 5, USER, USER, runs=range(5))
    assert found(diff([before], [after])) == [("count", "miss > GET /users/{id}")]
    polls = [call("poll"), call("poll", runs=range(5))]
    assert not diff([before, *polls], [after, *polls]).changes


def test_common_caches_do_not_hide_a_lost_call_but_other_scarce_calls_do():
    def others(runs):
        return [call(name, runs=range(runs)) for name in "abcdef"]

    lost = call("lost", runs=range(6))
    assert found(diff([lost, *others(7)], others(7))) == [("removed", "lost")]
    assert not diff([lost, *others(3)], others(3)).changes


def test_a_few_calls_show_a_shift_if_they_are_as_steady_as_the_other_spans():
    others = [call(f"draw{letter}") for letter in "ghjkmnpqrstvwxyz"]
    before, after = (call("miss", own_ms, runs=range(3)) for own_ms in (10, 15))
    assert found(diff([before, *others], [after, *others])) == [("latency", "miss")]


def test_the_graph_can_be_left_out_and_nothing_else_differs():
    before, after = [USER, call("rare", runs=[1])], [DRAW]
    whole = diff(before, after)
    assert diff(before, after, with_graph=False) == whole.model_copy(update={"graph": ()})


def test_a_count_that_wanders_on_both_sides_is_no_change():
    before, after = (
        [call("poll", runs=range(n)) for n in ends] for ends in ([10, 6, 2], [10, 4, 3])
    )
    assert not diff(before, after).changes


def test_a_repeated_call_is_one_change_even_if_only_some_calls_have_children():
    bare = call("GET /users/{id}")
    assert found(diff([USER, bare], [USER, USER, bare])) == [("count", "GET /users/{id}")]


def test_an_error_that_before_has_too_is_no_change():
    assert not diff([call("a", fails=[3])], [call("a", fails=ALWAYS)]).changes


def test_a_rare_error_is_a_warning():
    result = diff([call("a")], [call("a", fails=[3])])
    assert not result.changes
    assert "a failed in 1 of 10 iterations" in result.summary.warnings[0]


def test_an_error_is_reported_where_it_arises():
    after = call("api", 5, call("db", fails=range(6)), fails=range(6))
    result = diff([call("api", 5, call("db"))], [after])
    assert found(result) == [("error", "api > db")]
    assert result.summary.new_errors == 1


def test_a_slow_leaf_is_not_reported_again_on_its_callers():
    result = diff([call("load", 1, call("read", 100))], [call("load", 1, call("read", 150))])
    assert found(result) == [("latency", "load > read")]
    assert result.changes[0].after == pytest.approx(150, rel=0.05)


def test_a_caller_and_its_callee_can_both_be_slower():
    result = diff([call("load", 50, call("read", 100))], [call("load", 80, call("read", 200))])
    assert found(result) == [("latency", "load > read"), ("latency", "load")]


def test_a_cache_below_a_span_does_not_hide_its_own_slowdown():
    miss = call("miss", 300, runs=range(6))
    [change] = diff([call("load", 100, miss)], [call("load", 150, miss)]).changes
    assert change.sentence.startswith("load now spends")


def test_parallel_calls_that_become_serial_are_a_shift_in_their_caller():
    calls = call("a", 50), call("b", 50)
    result = diff([call("load", 1, *calls, parallel=True)], [call("load", 1, *calls)])
    assert found(result) == [("latency", "load")]


def test_a_small_shift_is_no_change_however_many_iterations_show_it():
    assert not diff([call("a", 100)], [call("a", 106)], (100, 100)).changes


def test_one_pause_neither_makes_nor_hides_a_shift():
    def paused(own_ms):
        return [call("a", own_ms, runs=range(9)), call("a", 5000, runs=[9])]

    assert not diff([call("a", 100)], paused(100)).changes
    assert found(diff([call("a", 100)], paused(150))) == [("latency", "a")]


def test_an_excluded_route_changes_nothing_not_even_its_callers_time():
    rules = TraceRules(exclude=("/ping",))
    assert not diff([call("GET /ping", 10)], [call("GET /ping", 90)] * 3, rules=rules).changes


def test_flows_are_matched_by_their_roots():
    summary = diff_traces(side(DRAW, call("login")), side(call("search"), DRAW)).summary
    assert (summary.flows_added, summary.flows_removed) == (("search",), ("login",))
    assert summary.edges_changed_pct == pytest.approx(200 / 3)


def test_a_flow_with_iterations_of_its_own_is_added_but_a_stray_one_is_not():
    before = side(DRAW)
    assert diff_traces(before, before + side(USER, iterations=1)).summary.flows_added
    assert not diff_traces(before, side(DRAW, call("refresh", runs=[4]))).changes


def test_a_similar_name_is_suggested_as_a_rename():
    result = diff([call("loadMessages"), DRAW], [call("loadAllMessages"), call("sync")])
    assert [(r.before[-1], r.after[-1]) for r in result.renames] == [
        ("loadMessages", "loadAllMessages")
    ]


def test_failures_to_collect_are_never_read_as_changes():
    assert diff_traces(side(DRAW), [*side(DRAW), []]).summary.failures == (
        "No traces were collected in 1 of 11 iterations on after.",
    )
    nothing = diff_traces(side(DRAW), [[], []])
    assert not nothing.changes
    assert not nothing.summary.compared


def test_stored_flows_give_the_same_diff_and_it_can_be_stored():
    before, after = side(call("open", 5, DRAW)), side(call("open", 50, USER))
    result = diff_traces(before, after)
    assert diff_flows(aggregate(before), aggregate(after)) == result
    assert TraceDiff.model_validate_json(result.model_dump_json()) == result
    assert [(node.title, node.status) for node in result.graph] == [
        ("open", NodeStatus.CHANGED),
        ("draw", NodeStatus.REMOVED),
        ("GET /users/{id}", NodeStatus.ADDED),
        ("query", NodeStatus.ADDED),
    ]


def differences(before, after, seed=1):
    flows = aggregate(side(before, iterations=1)), aggregate(side(after, iterations=1, seed=seed))
    [script] = edit_scripts(*flows)
    return script.differences


@pytest.mark.parametrize("seed", range(5))
def test_the_edit_script_ignores_the_order_of_concurrent_siblings(seed):
    tree = call("open", 1, USER, call("GET /users/{id}"), DRAW, call("read"), parallel=True)
    assert differences(tree, tree, seed) == 0


def test_the_edit_script_shows_a_new_order_of_serial_calls():
    assert differences(call("open", 1, USER, DRAW), call("open", 1, DRAW, USER)) == 2


def test_every_real_trace_has_no_change_against_itself(corpus):
    for path in (corpus / "traces").iterdir():
        before = read_iterations(path)
        result = diff_traces(before, read_iterations(path))
        assert bool(result.graph) == bool(before), path
        assert not result.changes, path
