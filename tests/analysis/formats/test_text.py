import codecs
import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.formats.text import decode, parse_json, parse_json_lines, read_bytes
from analysis.limits import MAX_JSON_VALUES, MAX_LINES, MAX_TEXT_BYTES, MIB

TEXT = "scenario,value\ncafé €,1\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_any_way_of_saving_gives_the_same_text(encoding, line_end):
    data = TEXT.replace("\n", line_end).encode(encoding)
    assert decode(data, "f") == decode(gzip.compress(data), "f") == TEXT


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04 rest", "ZIP archive"),
        (bytes(range(256)), "binary file"),
        (bytes(100), "binary file"),
        (gzip.compress(b"text" * 99)[:-9], "cut-off gzip"),
        (codecs.BOM_UTF16_LE + b"a\x00b", "damaged at byte"),
    ],
)
def test_what_is_not_text_is_named(data, cause):
    with pytest.raises(BadInput, match=f"^f .*{cause}"):
        decode(data, "f")


@pytest.mark.parametrize("line", ["\x1b[0mOK\n", "x,\N{GRINNING FACE}\n", "起動時間" * 12 + "\n"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_wide_text_is_read_whatever_it_holds_and_wherever_its_start_is_cut(line, encoding):
    for text in (" " * shift + line * 900 for shift in range(5)):
        assert decode(text.encode(encoding), "f") == text


def test_a_gzip_bomb_is_refused():
    bomb = gzip.compress(b" " * MIB) * (MAX_TEXT_BYTES // MIB + 1)
    with pytest.raises(BadInput, match="more than 256 MiB"):
        decode(bomb, "f")


@pytest.mark.parametrize(("name", "cause"), [("gone", "does not exist"), ("", "is a folder")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        read_bytes(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "f is empty"),
        ('{"a":\n[1, 2', "line 2.*cut off"),
        ('{"a": 1,\n\n b}', "line 3, column 2"),
        ('{"NaN": 1,\n"b": NaN}', "line 2: a number is NaN"),
        ("[1,\n-Infinity]", "line 2: a number"),
        ("[1,\n1e999]", "line 2: a number"),
        pytest.param("[" + "9" * 5000 + "]", "line 1: a number", id="huge integer"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_json_is_refused_by_line(text, message):
    with pytest.raises(BadInput, match=message):
        parse_json(text, "f")


def test_half_a_character_is_replaced_and_a_whole_one_kept():
    assert parse_json(r'["\ud83d", "\ud83d\ude00"]', "f") == ["?", "\N{GRINNING FACE}"]


def test_json_lines_are_numbered_as_an_editor_does():
    assert list(parse_json_lines('"a\u2028b"\n\n2', "f")) == [(1, "a\u2028b"), (3, 2)]


def test_too_many_values_or_lines_are_refused_before_parsing():
    with pytest.raises(BadInput, match="more than 10,000,000 JSON values"):
        parse_json("[" + "{}," * (MAX_JSON_VALUES // 2), "f")
    with pytest.raises(BadInput, match="more than 1,000,000 lines"):
        next(parse_json_lines("1\n" * (MAX_LINES + 1), "f"))


@given(st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf", b"\x1f\x8b", b'["\\ud800']), st.binary())
def test_any_bytes_give_text_that_can_be_stored_or_a_refusal(start, rest):
    with suppress(BadInput):
        text = decode(start + rest, "f")
        assert not {"\0", "\r"} & set(text.encode().decode())
        json.dumps(parse_json(text, "f"), allow_nan=False, ensure_ascii=False).encode()
