import json

import pytest


@pytest.fixture
def history(tmp_path):
    def write(**levels_by_metric):
        rows = [
            f"c{at},[red]open,{metric},{level + jitter}"
            for metric, levels in levels_by_metric.items()
            for at, level in enumerate(levels)
            for jitter in (-1, 0, 1)
        ]
        path = tmp_path / "history.csv"
        path.write_text("\n".join(["commit,scenario,metric,value", *rows]))
        return path

    return write


def test_changes_for_the_worse_come_first_and_exit_with_1(pacegate, history):
    path = history(memory=[200] * 5 + [100] * 15, fps=[60] * 12 + [48] * 8)
    result = pacegate("changes", path, "--json")
    changes = json.loads(result.stdout)["changes"]
    assert result.returncode == 1
    assert [(c["metric"], c["commit"], c["kind"], round(c["change_pct"])) for c in changes] == [
        ("fps", "c12", "step", -20),
        ("memory", "c5", "step", -50),
    ]


def test_a_gain_is_shown_in_the_table_and_exits_with_0(pacegate, history):
    result = pacegate("changes", history(duration=[200] * 10 + [100] * 10))
    row = " ".join(result.stdout.splitlines()[1].split())
    assert (result.returncode, row) == (0, "[red]open duration c10 step -50.0% 200 to 100")


def test_a_history_too_short_to_search_says_so(pacegate, history):
    result = pacegate("changes", history(duration=[100, 200]))
    assert "fewer than 5 commits" in result.stderr


def test_samples_without_commits_are_bad_input(pacegate, tmp_path):
    (tmp_path / "plain.csv").write_text("scenario,metric,value\nopen,duration,1\n")
    result = pacegate("changes", "plain.csv")
    assert result.returncode == 2
    assert "commit" in result.stderr


def test_a_step_that_only_the_newest_commit_shows_says_so_and_exits_with_1(pacegate, history):
    result = pacegate("changes", history(duration=[400] * 12 + [1200]))
    assert result.returncode == 1
    assert "c12" in result.stdout
    assert "One commit shows it so far" in result.stdout


def test_a_leap_in_a_series_of_spikes_is_named_and_is_no_change(pacegate, history):
    result = pacegate("changes", history(duration=([400] * 9 + [1200]) * 3))
    assert result.returncode == 0
    assert "c29. 2 of the earlier commits" in result.stderr
