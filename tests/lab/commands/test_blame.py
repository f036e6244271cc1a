import json

import pytest

from tests.call_trees import as_csv, call, chat, play, write_traces
from tests.system_traces import start_trace, stretches


def test_a_suspect_exits_1_with_the_contracts_json_a_page_and_folded_stacks(pacegate, tmp_path):
    write_traces(tmp_path / "old build", play(chat(), 1))
    write_traces(tmp_path / "new", play(chat(query_ms=70), 2))
    done = pacegate("blame", "old build", "new", "--json", "--out", "out")
    found = json.loads(done.stdout)
    [suspect] = found["suspects"]
    assert (done.returncode, suspect["cause"]) == (1, "self_time")
    assert suspect["path"] == ["open_chat", "load", "query"]
    assert suspect["added_ms"] == pytest.approx(30, rel=0.15)
    assert (found["paths"][0]["path"], found["paths"][0]["status"]) == (["open_chat"], "red")
    written = {file.name for file in (tmp_path / "out").iterdir()}
    assert written == {"blame.html", "before.folded", "after.folded"}


def test_a_table_from_powershell_compares_with_traces(pacegate, tmp_path):
    (tmp_path / "old.csv").write_text(as_csv(play(chat(), 1)), encoding="utf-16", newline="\r\n")
    done = pacegate("blame", "old.csv", write_traces(tmp_path / "new", play(chat(), 2)))
    assert done.returncode == 0
    assert done.stdout.startswith("No suspect")


def test_a_folder_of_tables_has_an_iteration_in_each(pacegate, tmp_path):
    for seed, (side, tree) in enumerate((("old", chat()), ("new", chat(draws=3)))):
        (tmp_path / side).mkdir()
        for number, iteration in enumerate(play(tree, seed)):
            (tmp_path / side / f"{number}.csv").write_text(as_csv([iteration]))
    found = json.loads(pacegate("blame", "old", "new", "--json").stdout)
    assert (found["suspects"][0]["cause"], found["measured_iterations"]) == ("calls", 10)


def test_a_large_difference_that_cannot_be_tested_is_no_pass(pacegate, tmp_path):
    write_traces(tmp_path / "old", play(chat(), 1, iterations=1))
    write_traces(tmp_path / "new", play(chat(query_ms=200), 2, iterations=1))
    assert pacegate("blame", "old", "new").returncode == 3


def test_a_broken_contract_exits_1_and_lists_what_matches_nothing(pacegate, tmp_path):
    (tmp_path / "perf").mkdir()
    (tmp_path / "perf/model.csv").write_text(as_csv(play(chat(), 1)))
    (tmp_path / "perf/contract.toml").write_text('expected = "model.csv"\n[budgets]\ngone = 5\n')
    (tmp_path / "new.csv").write_text(as_csv(play(chat(query_ms=70), 2)))
    done = pacegate("blame", "--contract", "perf/contract.toml", "new.csv")
    assert done.returncode == 1
    assert "own time" in done.stdout
    assert "Expected, but not measured:\n  gone" in done.stdout


def test_a_contract_that_matches_nothing_gives_no_verdict(pacegate, tmp_path):
    (tmp_path / "contract.toml").write_text("[budgets]\ngone = 5\n")
    (tmp_path / "new.csv").write_text(as_csv(play(chat(), 2)))
    assert pacegate("blame", "--contract", "contract.toml", "new.csv").returncode == 3


def test_two_obfuscated_builds_compare_by_their_original_names(pacegate, tmp_path):
    for side, store, view, load_ms in (("old", "o.a", "o.b", 20), ("new", "o.b", "o.a", 50)):
        tree = call("open_chat", 10, call(f"{store}.a", load_ms), call(view, 50))
        write_traces(tmp_path / side, play(tree, load_ms))
        mapping = f"chat.Store -> {store}:\n    void load() -> a\nchat.View -> {view}:\n"
        (tmp_path / f"{side}.txt").write_text(mapping)
    mappings = "--before-mapping", "old.txt", "--after-mapping", "new.txt"
    found = json.loads(pacegate("blame", "--contract", "old", "new", *mappings, "--json").stdout)
    assert [suspect["path"] for suspect in found["suspects"]] == [["open_chat", "chat.Store.load"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["notes.txt"], "Give BEFORE and AFTER"), (["notes.txt", "notes.txt"], "call_stack")],
)
def test_bad_input_exits_2_with_the_fix(pacegate, tmp_path, arguments, message):
    (tmp_path / "notes.txt").write_text("hello")
    done = pacegate("blame", *arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_system_traces_are_blamed_on_the_app_that_starts_in_them(pacegate, tmp_path):
    for side, step in (("old", None), ("new", lambda script: script.read(20))):
        (tmp_path / side).mkdir()
        for number, stretch in enumerate(stretches()):
            (tmp_path / side / f"{number}.txt").write_text(start_trace(step, stretch))
    done = pacegate("blame", "old", "new", "--json")
    [suspect] = json.loads(done.stdout)["suspects"]
    assert (done.returncode, suspect["cause"], suspect["path"][-1]) == (1, "io", "Settings.load")
    done = pacegate("blame", "old", "new", "--package", "com.example.typo")
    assert (done.returncode, "no process of com.example.typo" in done.stderr) == (2, True)
