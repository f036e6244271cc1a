import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.behaviour.calls import BehaviourLog, merge
from analysis.behaviour.diff import MAX_LISTED_INPUTS, diff_behaviour
from analysis.behaviour.reader import read_behaviour
from analysis.errors import BadInput


def recorded(cases, name="f"):
    lines = [{"type": "call", "name": name, "input": given, "output": out} for given, out in cases]
    return read_behaviour("\n".join(map(json.dumps, lines)).encode(), "t")


def compared(before, after, ignore=()):
    [function] = diff_behaviour(recorded(before), recorded(after), ignore).functions
    return function


def test_a_function_deviates_on_the_shared_input_whose_output_changed():
    function = compared([(2, 8), (5, 20)], [(3, 12), (5, 11), (8, 8)])
    assert (function.verdict, function.shared) == ("deviates", 1)
    assert (function.agree_pct, function.covered_pct) == (0, 50)
    assert [d.model_dump() for d in function.differences] == [
        {"input": 5, "before": 20, "after": 11}
    ]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ({"a": 1, "b": [2]}, {"b": [2.0], "a": 1}, "same"),
        (0, -0.0, "same"),
        ([True], [1], "deviates"),
        (1, "1", "deviates"),
        ([1, 2], [2, 1], "deviates"),
        ({"a": None}, {}, "deviates"),
        (2**63, 2**63 + 1, "deviates"),
    ],
)
def test_values_are_compared_by_meaning(old, new, verdict):
    assert compared([(1, old)], [(1, new)]).verdict == verdict
    assert compared([(old, 1)], [(new, 1)]).shared == (verdict == "same")


@pytest.mark.parametrize(
    ("after", "reason"), [([([2], 1)], "no_shared_input"), ([([1, 0], 1)], "arguments_changed")]
)
def test_without_a_shared_input_a_function_is_never_the_same(after, reason):
    function = compared([([1], 1)], after)
    assert (function.verdict, function.reason, function.agree_pct) == ("incomparable", reason, None)


def test_a_function_of_one_build_is_listed_and_the_worst_come_first():
    before = merge([recorded([(1, 1)], name) for name in ("a same", "gone", "z changed")])
    after = merge([recorded([(1, 1)], "a same"), recorded([(1, 2)], "z changed")])
    diff = diff_behaviour(before, after)
    assert diff.verdict == "deviates"
    assert [(f.name, f.reason) for f in diff.functions] == [
        ("z changed", None),
        ("gone", "only_before"),
        ("a same", None),
    ]


def test_a_function_that_disagrees_with_itself_is_not_blamed_for_any_input():
    function = compared([(1, {"at": 1}), (1, {"at": 2}), (2, {"at": 3})], [(2, {"at": 4})])
    assert (function.verdict, function.reason) == ("incomparable", "self_disagreement")
    assert (function.differences, function.fields) == ((), ("at",))
    [torn] = function.self_disagreements
    assert (torn.side, torn.input, torn.outputs) == ("before", 1, ({"at": 1}, {"at": 2}))


def test_ignored_fields_leave_inputs_and_outputs_at_any_depth():
    def call(now, seen):
        return {"now": now}, {"users": [{"now": now, "id": seen}], "id": 7}

    before, after = [call(1, 1), call(2, 1)], [call(3, 2)]
    assert compared(before, after, ["now"]).fields == ("users.id",)
    assert compared(before, after, ["now", "users.id"]).verdict == "same"
    assert compared(before, after, ["now", "sers.id"]).verdict == "deviates"


def test_a_capped_list_says_how_many_it_left_out():
    inputs = range(MAX_LISTED_INPUTS + 7)
    function = compared([(n, 0) for n in inputs], [(n, 1) for n in inputs])
    assert (len(function.differences), function.differences_left_out) == (MAX_LISTED_INPUTS, 7)


def test_a_value_nested_past_the_limit_is_refused_with_its_line():
    with pytest.raises(BadInput, match=r"line 2.*nested"):
        recorded([(1, 1), (1, json.loads("[" * 65 + "]" * 65))])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.floats(0, 2) | st.text("aé", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@given(st.lists(st.tuples(JSON, JSON), min_size=1, max_size=5))
def test_order_repeats_and_storage_change_nothing(cases):
    stored = recorded(cases).model_dump_json()
    merged = merge([recorded(cases[::-1]), BehaviourLog.model_validate_json(stored)])
    assert merged.model_dump_json() == stored
    assert diff_behaviour(merged, recorded(cases)).verdict != "deviates"
