"""`inspect` on the files that only blame reads: contracts and R8 mappings."""

import gzip

import pytest

from analysis.errors import BadInput
from analysis.limits import MAX_TEXT_BYTES, MIB
from lab.cli.file_kinds import inspect_file

MAPPING = """\
# compiler: R8
# {"id":"com.android.tools.r8.mapping","version":"2.2"}
com.example.Chat -> a.a:
    1:4:void open():12:15 -> a
com.example.Feed -> a.b:
"""
STACKS = "response_time_ms,call_stack\n100,open\n104,open\n40,open;bind\n"


@pytest.fixture
def inspect(tmp_path):
    def finding(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return inspect_file(tmp_path / name)

    return finding


@pytest.mark.parametrize(
    "data",
    [
        MAPPING.encode(),
        MAPPING.encode("utf-8-sig"),
        MAPPING.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(MAPPING.encode()),
    ],
)
def test_a_mapping_is_told_however_it_was_saved(inspect, data):
    assert inspect("file", data).document == {"kind": "mapping", "format": "r8", "classes": 2}


def test_a_mapping_may_be_larger_than_any_other_text(inspect):
    comment = gzip.compress((b"#" * 1023 + b"\n") * 1024)
    count = MAX_TEXT_BYTES // MIB + 1
    parts = (gzip.compress(f"a.C{n} -> c{n}:\n".encode()) + comment for n in range(count))
    assert inspect("mapping.txt.gz", b"".join(parts)).document["classes"] == count


def test_a_log_with_a_line_like_a_mappings_is_not_one(inspect):
    with pytest.raises(BadInput, match="of a kind that Pacegate does not read"):
        inspect("log.txt", "Started\nidle -> busy:\n")


def test_a_csv_of_call_stacks_is_a_contract(inspect):
    found = inspect("model.csv", STACKS)
    assert found.document == {"kind": "contract", "format": "csv", "stacks": 1, "budgets": 1}
    assert found.rows == [("open", "median 102 ms"), ("open > bind", "budget 40 ms")]


def test_a_toml_contract_is_not_taken_for_a_suite(inspect, tmp_path):
    (tmp_path / "model.csv").write_text(STACKS)
    found = inspect("contract.toml", 'expected = "model.csv"\n[budgets]\nsetup = "1.5 s"\n')
    assert found.document == {"kind": "contract", "format": "toml", "stacks": 1, "budgets": 2}


@pytest.mark.parametrize("start", ["factr = 2\n[budgets]", "factor = 2\n[budget]"])
def test_a_faulty_contract_is_refused_as_one(inspect, start):
    with pytest.raises(BadInput, match="A contract's keys are"):
        inspect("contract.toml", f"{start}\nopen = 100\n")
