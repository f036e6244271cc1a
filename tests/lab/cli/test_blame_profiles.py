import gzip
import json

import pytest

from analysis.errors import BadInput
from lab.cli.blame import BlameInput, blame_files
from lab.cli.file_kinds import inspect_file
from tests.profiles import PACKAGE, profile, write_profiles

APP = {".App.onCreate": 100, ".App.onCreate;.Settings.load": 10}


def blame(before, after):
    sides = BlameInput(before, None), BlameInput(after, None)
    return blame_files(*sides, is_contract=False, suite=None)


def test_folders_of_profiles_give_a_call_stack_and_a_flame_graph(pacegate, tmp_path):
    write_profiles(tmp_path / "old", APP, 1)
    new = write_profiles(tmp_path / "new", APP | {".App.onCreate;.Settings.load;read!": 30}, 2)
    (new / "0.trace").write_bytes(gzip.compress((new / "0.trace").read_bytes()))
    (new / "perf.data").write_bytes(b"PERFILE2")
    (new / "notes.txt").write_text("Pixel 6")

    done = pacegate("blame", "old", "new", "--json", "--out", "out")

    found = json.loads(done.stdout)
    [suspect] = found["suspects"]
    assert (done.returncode, suspect["cause"], found["measured_iterations"]) == (1, "io", 10)
    assert suspect["path"][-2:] == [f"{PACKAGE}.App.onCreate", f"{PACKAGE}.Settings.load"]
    assert "notes.txt is not a simpleperf profile" in done.stderr
    assert "Differential flame graph" in (tmp_path / "out/blame.html").read_text()
    assert ";Settings.load;read " in (tmp_path / "out/after.folded").read_text()


@pytest.mark.parametrize("kept", [0, 4, 200, -1])
def test_one_cut_profile_stops_the_blame_and_is_named(tmp_path, kept):
    old, new = (write_profiles(tmp_path / name, APP, 1, count=3) for name in ("old", "new"))
    (new / "1.trace").write_bytes(profile(APP)[:kept])

    with pytest.raises(BadInput, match=r"1\.trace is a simpleperf profile that is cut off"):
        blame(old, new)


def test_profiles_are_compared_only_with_profiles(tmp_path):
    (tmp_path / "old").mkdir()

    with pytest.raises(BadInput, match="Give profiles for both sides"):
        blame(tmp_path / "old", write_profiles(tmp_path / "new", APP, 1, count=1))


def test_inspect_counts_the_real_profiles_samples_and_threads(corpus):
    found = inspect_file(corpus / "profiles/simpleperf-task-clock.trace.gz").document

    assert found == {"kind": "profile", "format": "simpleperf", "samples": 2110, "threads": 11}
