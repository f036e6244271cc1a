import json
import zipfile
from importlib.metadata import distribution

import pytest

from analysis.errors import BadInput
from lab.cli.file_kinds import inspect_file

STUB = json.dumps({"request": {"method": "GET", "url": "/a"}, "response": {"status": 200}})
CUT_RUN = """\
INSTRUMENTATION_STATUS: class=a.B
INSTRUMENTATION_STATUS: test=t
INSTRUMENTATION_STATUS_CODE: 1
"""


@pytest.fixture
def inspect(tmp_path):
    def document(data):
        (tmp_path / "file").write_bytes(data)
        return inspect_file(tmp_path / "file").document

    return document


def test_an_apk_gives_the_facts_of_its_manifest(inspect):
    apk = distribution("uiautomator2").locate_file("uiautomator2/assets/app-uiautomator.apk")
    document = inspect(apk.read_bytes())
    assert isinstance(document.pop("version_code"), int)
    assert document == {
        "kind": "apk",
        "package": "com.github.uiautomator",
        "debuggable": True,
        "launcher": "com.github.uiautomator.MainActivity",
        "instrumentation": [],
    }


def test_an_incomplete_run_is_still_read(inspect):
    document = inspect(CUT_RUN.encode("utf-16"))
    assert "stops before the end" in document.pop("error")
    assert document == {
        "kind": "instrumentation",
        "complete": False,
        "tests": [{"class": "a.B", "name": "t", "status": "unfinished"}],
    }


def test_a_suite_is_told_by_its_content(inspect):
    document = inspect(b'# Ours\n[scenarios.start]\nstart = "cold"\n')
    assert document == {"kind": "suite", "format": "toml", "scenarios": 1}


def test_mocks_are_read_bare_or_zipped(inspect, tmp_path):
    with zipfile.ZipFile(tmp_path / "mocks.zip", "w") as archive:
        archive.writestr("mappings/a.json", STUB)
    expected = {"kind": "mocks", "format": "wiremock", "mocks": 1}
    assert inspect(STUB.encode()) == inspect_file(tmp_path / "mocks.zip").document == expected


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"", "is empty"),
        (b"\n\x10\n\x05class\x12\x03a.B\x00\x01", "protobuf output of `am instrument -m`"),
        (b'<testsuite tests="1"/>', "JUnit XML"),
        ("a.B:.\r\nOK (1 test)\r\n".encode("utf-16"), "without -r"),
        (b"\x89PNG\r\n\x1a\n\x00", "PNG image"),
        (b'{"a": 1}', "JSON of a kind that Pacegate does not read"),
        (b"threshold = 5\ntreshold = 6", "treshold"),
    ],
)
def test_any_other_file_is_named(inspect, data, name):
    with pytest.raises(BadInput, match=name):
        inspect(data)
