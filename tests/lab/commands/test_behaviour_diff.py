import json

import pytest


def write(path, given, returned):
    path.parent.mkdir(exist_ok=True)
    line = {"type": "call", "name": "price", "input": given, "output": returned}
    path.write_text(json.dumps(line) + "\r\n", encoding="utf-16")
    return path


def test_folders_are_compared_and_a_deviation_exits_with_1(pacegate, tmp_path):
    write(tmp_path / "old build" / "1.jsonl", 2, 8)
    write(tmp_path / "old build" / "2.jsonl", 5, 20)
    (tmp_path / "old build" / "logcat.txt").write_text("--------- beginning of main")
    done = pacegate("behaviour-diff", "old build", write(tmp_path / "new", 5, 11), "--json")
    [function] = json.loads(done.stdout)["functions"]
    assert done.returncode == 1
    assert (function["name"], function["verdict"], function["shared"]) == ("price", "deviates", 1)
    assert function["differences"] == [{"input": 5, "before": 20, "after": 11}]


@pytest.mark.parametrize(("given", "code", "verdict"), [(1, 0, "SAME"), (2, 3, "INCOMPARABLE")])
def test_the_exit_code_tells_same_from_nothing_compared(pacegate, tmp_path, given, code, verdict):
    before, after = write(tmp_path / "a", 1, {"at": 1}), write(tmp_path / "b", given, {"at": 2})
    done = pacegate("behaviour-diff", before, after, "--ignore", "at")
    assert (done.returncode, done.stdout.partition(":")[0]) == (code, verdict)


def test_a_file_of_another_kind_is_bad_input(pacegate, tmp_path):
    (tmp_path / "samples.csv").write_text("scenario,metric,value\n")
    done = pacegate("behaviour-diff", "samples.csv", "samples.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert "samples.csv is not telemetry" in done.stderr
