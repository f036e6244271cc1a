import subprocess
from importlib.metadata import distribution

import pytest

from analysis.formats.apk.archive import CHUNK_BYTES, MANIFEST
from analysis.formats.apk.words import find_words
from tests.callers import zipped

LONG = "a_name_so_long_that_its_length_is_the_code_of_a_digit"
HERMES = (0x1F1903C103BC1FC6).to_bytes(8, "little")


@pytest.fixture
def holds(tmp_path):
    def search(content, word="new_feed"):
        (tmp_path / "app.apk").write_bytes(zipped({MANIFEST: b"", "assets/a": content}))
        return list(find_words(tmp_path / "app.apk", "app.apk", [word])) == [word]

    return search


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("new_feed", True),
        ('{"new_feed": true}', True),
        ("Turn on new_feed.", True),
        ("new_feeds new_feed", True),
        ("new_feed2 renew_feed new_feed-b a-new_feed exp.new_feed new_feed.v2 New_Feed", False),
    ],
)
def test_only_a_whole_word_counts(holds, encoding, text, expected):
    assert holds(text.encode(encoding)) is expected


def test_a_length_prefix_is_not_a_letter_and_a_letter_is_not_a_length_prefix(holds):
    string = b"\0" + bytes([len(LONG)]) + LONG.encode() + b"\0"
    assert string[1:2].isdigit()
    assert holds(string, LONG)
    assert not holds(string, LONG[1:])


@pytest.mark.parametrize(("magic", "expected"), [(b"\x7fELF", True), (HERMES, True), (b"", False)])
def test_a_substring_is_enough_in_a_packed_table(holds, magic, expected):
    assert holds(magic + b"dark_modenew_feedonPress") is expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("bytes_before_the_edge", [1, 2, 9, 18, 274, 275, 276, 277, 548, 550])
def test_the_edge_of_a_chunk_neither_hides_nor_makes_a_word(holds, encoding, bytes_before_the_edge):
    filler = bytes(CHUNK_BYTES - bytes_before_the_edge)
    for text, expected in {" new_feed ": True, "xnew_feed ": False, " new_feedx": False}.items():
        assert holds(filler + text.encode(encoding) + bytes(600)) is expected


def test_every_split_is_searched(tmp_path):
    splits = {
        f"{name}.apk": zipped({MANIFEST: b"", "classes.dex": f"\0\4{name}\0"})
        for name in ("base", "chat")
    }
    (tmp_path / "app.apks").write_bytes(zipped(splits))
    found = find_words(tmp_path / "app.apks", "app.apks", ["base", "chat", "mail"])
    assert list(found) == ["base", "chat"]


def test_a_real_apk_holds_its_strings_and_not_their_misspellings():
    apk = distribution("uiautomator2").locate_file("uiautomator2/assets/app-uiautomator.apk")
    there = {"onCreate", "android.permission.INTERNET", "app_name"}
    assert set(find_words(apk, "app.apk", there | {"onCreat", "pp_name", "new_feed"})) == there


def test_a_string_resource_that_aapt_wrote_is_found(program, tmp_path):
    (tmp_path / "res/values").mkdir(parents=True)
    (tmp_path / "res/values/a.xml").write_text(
        f'<resources><string name="key">{LONG}</string></resources>'
    )
    (tmp_path / MANIFEST).write_text('<manifest package="org.shop"/>')
    command = [program("aapt"), "package", "-M", MANIFEST, "-S", "res", "-F", "app.apk"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert list(find_words(tmp_path / "app.apk", "app.apk", [LONG, LONG[1:], LONG[:-1]])) == [LONG]
