import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.blame.call_stacks.csv_file import read_stacks
from analysis.blame.contract_check import blame_stacks, check_contract, check_stacks
from analysis.blame.contracts import Contract, bless, read_contract
from analysis.blame.findings import Blame
from analysis.blame.ranking import blame
from analysis.errors import BadInput
from tests.call_trees import as_csv, as_rows, call, chat, named, play, statuses

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

QUERY = ("open_chat;load;query", "self_time")


def stored(contract):
    return Contract.model_validate_json(contract.model_dump_json())


def check(text, tree, **options):
    contract = stored(read_contract(text.encode(), "contract", **options))
    return check_contract(contract, play(tree, 2))


def table(text):
    return read_stacks(text, "times.csv").stacks


@pytest.mark.parametrize(
    "text",
    [
        "response_time,call_stack\n1500,a;b\n",
        "Model run 3\n\nCall Stack;Response Time (s)\na > b;1,5\n",
        "stack\tstart_time\tduration_us\na->b\t7\t1500000\n",
        'responseTimeMs,path\n1500,"a;b"\n',
        "path,value,unit\na>b,1.5,s\n",
        "ms,callstack\n1500,a|b\n",
        "function,wall_ms\na => b,1500\n",
        "path,max_ms\na;b,1500\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_spelled(text):
    [stack] = table(text)
    assert (stack.path, stack.durations_ms) == (("a", "b"), (1500,))


@pytest.mark.parametrize("mark", ["/", ".", "::", " "])
def test_a_mark_that_names_may_hold_separates_them_if_each_caller_has_a_row(mark):
    assert table(f"time,stack\n9,a\n5,a{mark}b\n")[1].path == ("a", "b")
    assert table(f"time,stack\n9,c\n5,a{mark}b\n")[1].path == (f"a{mark}b",)


def test_names_keep_their_angle_brackets_and_slashes():
    paths = [stack.path for stack in table("time,stack\n1,Chat.<init>\n1,GET /a/b\n")]
    assert paths == [("Chat.<init>",), ("GET /a/b",)]


def test_stacks_that_start_at_the_innermost_call_are_turned_round():
    assert table("time,stack\n9,main\n5,load;main\n")[1].path == ("main", "load")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,stack\n", "no rows"),
        ("time,stack\n1,a\nNaN,a\n", "line 3.*not a finite number"),
        ("time,stack\n-1,a\n", "line 2.*cannot be a duration"),
        ("time,stack\n1,a;b\n1,;\n", "line 3.*no names"),
        ("time (ticks),stack\n1,a\n", "'ticks'.*not a unit of time"),
        ("hello", "not a contract"),
        ("", "empty"),
        ("[budgets]\n", "expects nothing"),
        ("[budgets]\na = \n", "not valid TOML"),
        ("[budgets]\nChat.open = 3\n", "double quotes"),
        ("[budgets]\na = true\n", "Write a duration"),
        ("[budgets]\na = nan\n", "line 2: nan is not a finite number"),
        ('[budgets]\na = "3 MB"\n', "not a unit of time"),
        pytest.param(f"[budgets]\na = {-(10**400)}\n", "cannot be a duration", id="vast"),
        ("version = 2\nnew_key = 1\n", "version 2, and this Pacegate reads up to 1"),
        ("factr = 2\n", "unknown key `factr`"),
        ("factor = 0\n", "greater than 0"),
        ('expected = "model.csv"\n', "did not come with it"),
    ],
)
def test_a_faulty_contract_is_refused_with_its_cause(text, message):
    with pytest.raises(BadInput, match=message):
        read_contract(text.encode(), "contract")


@pytest.mark.parametrize(
    ("after", "suspects"),
    [
        (chat(), []),
        (chat(query_ms=70), [QUERY]),
        (chat(draws=3), [("open_chat;render;draw", "calls")]),
        (chat(call("log", 30)), [("open_chat;render;log", "new")]),
        (chat(parallel=False), [("open_chat;network", "composition")]),
    ],
)
def test_two_tables_give_the_causes_that_traces_do(after, suspects):
    sides = (table(as_csv(play(tree, seed))) for seed, tree in enumerate((chat(), after)))
    assert named(blame_stacks(*sides)) == suspects


def test_an_iteration_column_makes_many_calls_one_observation():
    def side(bind_ms):
        rows = as_rows(play(call("list", 1, *[call("bind", bind_ms)] * 50), 1, iterations=1))
        return table("run,stack,time\n" + "".join(f"{n},{s},{ms}\n" for n, s, ms in rows))

    found = blame_stacks(side(1), side(2))
    assert (found.suspects, found.paths[1].measured.n, found.paths[1].measured.calls) == ((), 1, 50)


def test_a_table_of_leaves_alone_blames_the_leaf():
    sides = (
        [stack for stack in table(as_csv(play(tree, 1))) if len(stack.path) == 3]
        for tree in (chat(), chat(query_ms=70))
    )
    [suspect] = blame_stacks(*sides).suspects
    assert (suspect.path[-1], round(suspect.added_ms, -1)) == ("query", 30)


def test_a_model_with_many_rows_holds_until_a_path_breaks_it():
    model = as_csv(play(chat(), 1, iterations=200))
    assert named(check(model, chat())) == []
    assert named(check(model, chat(query_ms=70))) == [QUERY]


@pytest.mark.parametrize(
    ("after", "suspect"),
    [
        (chat(draws=3), ("open_chat;render;draw", "calls")),
        (chat(call("log", 30)), ("open_chat;render;log", "new")),
    ],
)
def test_a_model_blames_the_calls_that_account_for_their_callers_growth(after, suspect):
    assert named(check(as_csv(play(chat(), 1, iterations=30)), after)) == [suspect]


def test_a_models_rows_are_single_calls():
    model = as_csv(play(chat(draws=3), 1, iterations=30))
    found = check(model, chat(draws=3))
    assert named(found) == []
    assert found.paths[-1].expected.median_ms == pytest.approx(60, rel=0.1)


def test_a_path_within_its_contract_may_spend_its_time_as_it_likes():
    model = as_csv(play(call("run", 10, call("query", 90)), 1))
    assert named(check(model, call("run", 50, call("query", 20)))) == []


def test_toml_maps_names_and_scales_a_model_and_lists_what_matches_nothing():
    model = as_csv(play(call("Open", 0.08, call("Load", 0.02), call("Sync", 0.001)), 1))
    terms = """
        version = 1
        expected = "model.csv"
        unit = "s"
        factor = 2
        names = { Open = "open_chat", Load = "load" }
    """
    beside = {"model.csv": model.replace("_ms", "").encode()}
    found = check(terms, chat(), read_beside=beside.get)
    assert named(found) == [("open_chat;load", "self_time")]
    assert found.unmatched.expected == (("open_chat", "Sync"),)
    assert ("open_chat", "render") in found.unmatched.measured
    assert statuses(found)["open_chat;render"] == "yellow"


def test_a_budget_blames_the_callee_that_explains_its_callers_overrun():
    budgets = '[budgets]\nopen_chat = "0.21 s"\n"load > query" = 45\nparse = 20\ngone = 1\n'
    kept = check(budgets, chat())
    assert kept.sentence == "No suspect: within budget on 4 paths."
    assert kept.unmatched.expected == (("gone",),)
    broken = check(budgets, chat(query_ms=90))
    assert named(broken) == [QUERY]
    assert "over its budget of 45 ms" in broken.sentence
    assert statuses(broken)["open_chat"] == "red"
    assert statuses(broken)["open_chat;render;parse"] == "green"


def test_a_stack_with_one_row_is_a_budget():
    assert named(check("stack,time\nopen_chat;load;query,30\n", chat())) == [QUERY]


def test_a_contract_that_matches_nothing_is_not_kept():
    assert not check("stack,time\nother,1\nother,2\n", chat()).compared


def test_a_stored_blessed_build_blames_as_its_traces_would():
    before, after = play(chat(), 1), play(chat(call("log", 9), parallel=False), 2)
    assert check_contract(stored(bless(before)), after) == blame(before, after)


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["a", "a;b", "a;c", "a;b;c", "b;a", "d"]),
        st.sampled_from([0, 1, 2, 50]),
        st.integers(1, 4),
    ),
    min_size=1,
    max_size=12,
)


@given(ROWS, ROWS, st.sampled_from(["run", "note"]), st.sampled_from(["run", "note"]))
def test_any_two_tables_give_a_blame_that_can_be_stored(old, new, old_column, new_column):
    before, after = (
        f"stack,time,{column}\n" + "".join("{},{},{}\n".format(*row) for row in rows)
        for rows, column in ((old, old_column), (new, new_column))
    )
    contract = read_contract(before.encode(), "contract")
    for found in (blame_stacks(table(before), table(after)), check_stacks(contract, table(after))):
        assert Blame.model_validate_json(found.model_dump_json()) == found
