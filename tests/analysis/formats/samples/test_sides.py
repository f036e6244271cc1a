import json

import pytest

from analysis.errors import BadInput
from analysis.formats.samples.sides import read_side, warnings_of
from analysis.limits import MAX_FILES_PER_SIDE


def csv(value, unit="ms", round=1):
    return f"scenario,metric,value,unit,round\ns,m,{value},{unit},{round}\n".encode()


def flashlight(title):
    return json.dumps({"name": title, "iterations": [{"time": 1, "measures": []}]}).encode()


def jetpack(model):
    context = {"build": {"model": model, "version": {"sdk": 33}}}
    benchmarks = [{"name": "a", "metrics": {"timeNs": {"runs": [1]}}}]
    return read_side([("f", json.dumps({"context": context, "benchmarks": benchmarks}).encode())])


def rounds(side):
    return [(block.round, block.values) for block in side.samples]


def test_each_file_of_a_folder_is_a_round_in_natural_order(tmp_path):
    for number in (10, 2):
        (tmp_path / f"run {number}").mkdir()
        (tmp_path / f"run {number}" / "results.csv").write_bytes(csv(number))
    assert rounds(read_side([tmp_path])) == [(1, (2,)), (2, (10,))]


def test_files_that_number_their_rounds_keep_them():
    side = read_side([("a.csv", csv(30, round=3)), ("b.csv", csv(10, round=1))])
    assert rounds(side) == [(3, (30,)), (1, (10,))]


def test_files_of_other_kinds_are_skipped_with_one_warning():
    others = {
        ".DS_Store": b"\x00\x00\x00\x01Bud1",
        "a/long/way/down/a.perfetto-trace": b"\n\x01",
        "b.bin": bytes(range(32)),
        "done.txt": b"",
        "summary.md": b"| Scenario | Metric | Before |",
        "trace.json": b'{"traceEvents": []}',
    }
    side = read_side([*others.items(), ("r.csv", csv(1))])
    assert rounds(side) == [(1, (1,))]
    assert side.warnings == (
        "Skipped as not samples: .DS_Store, a.perfetto-trace, b.bin and 3 more.",
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "is empty"), (b'{"benchmarks": [', "cut off"), (csv(1, "s"), "mixed units.* in a.csv")],
)
def test_a_faulty_file_of_samples_is_never_skipped(data, message):
    with pytest.raises(BadInput, match=f"^b.json.*{message}"):
        read_side([("a.csv", csv(1)), ("b.json", data)])


def test_a_folder_without_samples_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(BadInput, match="no file of samples in"):
        read_side([tmp_path])


def test_too_many_files_are_refused():
    with pytest.raises(BadInput, match="more than 2,000 files"):
        read_side([("a.csv", b"")] * (MAX_FILES_PER_SIDE + 1))


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (("v1", "v1"), [("flashlight", 1), ("flashlight", 2)]),
        (("Feed v1", "Login v1"), [("feed", 1), ("login", 1)]),
    ],
)
def test_flashlight_files_are_rounds_only_if_their_titles_agree(titles, expected):
    side = read_side(zip(("feed.json", "login.json"), map(flashlight, titles), strict=True))
    assert [(block.scenario, block.round) for block in side.samples] == expected


def test_sides_from_different_phones_get_a_warning():
    assert not warnings_of(jetpack("Pixel 4a"), jetpack("Pixel 4a"))
    (warning,) = warnings_of(jetpack("Pixel 4a"), jetpack("Pixel 8"))
    assert "on Pixel 4a (API 33) and after on Pixel 8 (API 33)" in warning
