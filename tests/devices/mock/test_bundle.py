import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.limits import MAX_MOCK_BYTES
from devices.mock.bundle import describe_mocks, pack_mocks, with_stubs

STUB = {"request": {"url": "/é"}, "response": {"body": "é"}}


def write_root(folder, body_file="images/logo.bin"):
    (folder / "mappings/nested").mkdir(parents=True)
    (folder / "__files/images").mkdir(parents=True)
    (folder / "__files/images/logo.bin").write_bytes(b"\xff\x00")
    (folder / "__files/data.json").write_text("[]")
    (folder / "mappings/._logo.json").write_bytes(b"\x00\x05")
    logo = {"request": {"url": "/logo"}, "response": {"bodyFileName": body_file}}
    (folder / "mappings/nested/logo.json").write_text(json.dumps({"mappings": [logo, STUB]}))
    return folder


@pytest.mark.parametrize("given", ["", "mappings", "mappings/nested/logo.json"])
def test_body_files_are_found_from_any_part_of_a_root(tmp_path, serve, given):
    bundle = pack_mocks([write_root(tmp_path / "my mocks") / given])
    assert serve(bundle).get("/logo").content == b"\xff\x00"


@pytest.mark.parametrize("zipped", ["", "root"])
def test_a_zip_reads_with_or_without_a_top_folder(tmp_path, serve, zipped):
    write_root(tmp_path / "in/root")
    archive = Path(shutil.make_archive(tmp_path / "mocks", "zip", tmp_path / "in" / zipped))
    assert serve(pack_mocks([archive])).get("/logo").content == b"\xff\x00"
    assert describe_mocks(archive.read_bytes(), "mocks.zip") == ("wiremock", 2)


def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as archive:
        archive.writestr("mappings/a.json", "{}")
        archive.getinfo("mappings/a.json").file_size = MAX_MOCK_BYTES + 1
    with pytest.raises(BadInput, match="unpacks to over"):
        pack_mocks([tmp_path / "big.zip"])


@pytest.mark.parametrize("name", ["../private.txt", "link", "absent.bin", "images"])
def test_a_body_file_must_be_inside_files(tmp_path, name):
    write_root(tmp_path, name)
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "__files/link").symlink_to(tmp_path / "private.txt")
    with pytest.raises(BadInput, match=r"logo\.json, stub 1: .* not a file inside __files"):
        pack_mocks([tmp_path])


def test_the_same_files_pack_alike_anywhere_and_packing_again_changes_nothing(tmp_path):
    bundle = pack_mocks([write_root(tmp_path / "one/mocks")])
    assert pack_mocks([write_root(tmp_path / "two/mocks")]) == bundle
    (tmp_path / "bundle").write_bytes(bundle)
    assert pack_mocks([tmp_path / "bundle"]) == bundle


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_packs_like_a_clean_one(tmp_path, encoding):
    path, text = tmp_path / "stub.json", json.dumps(STUB, indent=2, ensure_ascii=False)
    path.write_text(text, "utf-8")
    clean = pack_mocks([path])
    path.write_text(text, encoding, newline="\r\n")
    assert pack_mocks([path]) == clean


def test_stubs_of_the_suite_win_over_files(tmp_path, serve):
    inline = {"request": {"url": "/logo"}, "response": {"body": "inline"}}
    bundle = with_stubs(pack_mocks([write_root(tmp_path)]), [inline], "pacegate.toml")
    assert serve(bundle).get("/logo").text == "inline"
    assert describe_mocks(bundle, "bundle") == ("bundle", 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"[1]", "neither a HAR"),
        (b'{"mappings": []}', "holds no mocks"),
        (b'{"pacegate_mocks": 2, "mocks": []}', "newer Pacegate"),
        (b"PK\x03\x04cut", "cannot be unzipped"),
    ],
)
def test_a_file_without_usable_mocks_is_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        pack_mocks([tmp_path / "file"])


@pytest.mark.parametrize("data", [b"", b"a,b", b"[]", b'{"mappings": "AAAA"}', b"PK\x03\x04"])
def test_other_files_are_not_described_as_mocks(data):
    assert describe_mocks(data, "file") is None


KEYS = "url urlPattern urlPathTemplate method headers bodyPatterns equalToJson matches status body"
FIELDS = st.sampled_from([*KEYS.split(), "jsonBody", "base64Body", "content", "text", "postData"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("/a{}[(\\*?é\n", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=2),
    max_leaves=4,
)
SECTIONS = st.dictionaries(FIELDS, VALUES, max_size=1)


@given(SECTIONS, SECTIONS)
def test_odd_documents_are_counted_or_refused_but_never_crash(request_fields, response_fields):
    stub = {"request": request_fields, "response": response_fields}
    entry = {
        "request": {"method": "GET", "url": "/"} | request_fields,
        "response": {"status": 200} | response_fields,
    }
    for kind, document in (("wiremock", stub), ("har", {"log": {"entries": [entry]}})):
        with suppress(BadInput):
            assert describe_mocks(json.dumps(document).encode(), "file") == (kind, 1)
