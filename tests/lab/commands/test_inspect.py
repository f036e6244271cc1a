import json

CSV = "scenario,metric,value,unit,round\n[red]a,b,1,ms,1\n[red]a,b,2,ms,2\n"


def test_samples_are_summed_up_over_rounds_as_json_or_as_a_table(pacegate, tmp_path):
    (tmp_path / "f").write_text(CSV)
    assert json.loads(pacegate("inspect", "f", "--json").stdout) == {
        "kind": "samples",
        "format": "csv",
        "metrics": [{"scenario": "[red]a", "metric": "b", "unit": "ms", "n": 2, "median": 1.5}],
    }
    table = pacegate("inspect", "f")
    assert table.returncode == 0
    assert table.stdout.splitlines()[-1].split() == ["[red]a", "b", "2", "1.5", "ms"]


def test_a_file_that_cannot_be_read_exits_2(pacegate):
    result = pacegate("inspect", "gone.json", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert "gone.json does not exist" in result.stderr
