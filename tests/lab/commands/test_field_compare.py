import json


def test_a_slower_folder_exits_1_with_each_statistic_as_json(pacegate, tmp_path):
    for name, scale in (("before", 1), ("after", 1.3)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes.txt").write_text("Exported on Monday.")
        rows = (f"open,{scale * (100 + at % 97):.2f},Pixel 6,{at % 400}" for at in range(3000))
        text = "\n".join(["scenario,value,device_model,install", *rows])
        (tmp_path / name / "day 1.csv").write_text(text)
    result = pacegate("field", "compare", "before", "after", "--json")
    found = json.loads(result.stdout)
    assert (result.returncode, found["verdict"]) == (1, "regressed")
    assert [row["statistic"] for row in found["metrics"]] == ["p50", "p90", "p99"]
    low, high = found["metrics"][0]["interval_pct"]
    assert low < 30 < high
    assert "notes.txt" in result.stderr
