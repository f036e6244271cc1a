"""Every kind of file, as people save it, reads as the clean one does or is refused by line."""

import gzip
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import BadInput
from tests.clean_files import CLEAN_FILES

TABLES = [name for name in CLEAN_FILES if name.endswith(".csv")]
ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
TITLES = ("", "Response times, by call stack and scenario\n\n", "build = 12\n", "sep=;\n")
TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\S')
ODD = ["", "null", "true", "-1", "1e308", "9" * 400, '""', '"²"', '"(?"', r'"\ud800"', "[]", "{}"]
ODD += ['"', "[[]]", '{"a": 1}', "\n", "\0", "1979-05-27"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("My results (März)")

    def read(name, content):
        path = folder / f"copy of {name}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CLEAN_FILES[name].read(path)

    return read


def from_a_spreadsheet(text, title):
    header, *rows = text.replace(",", ";").replace(".", ",").splitlines()
    return title + "\n;;\n".join([header.upper(), *rows]) + "\n\n"


@pytest.mark.parametrize("name", CLEAN_FILES)
def test_however_it_is_saved_it_reads_as_the_clean_file(read, name):
    text = CLEAN_FILES[name].text
    clean = read(name, text)
    forms = [text, text.rstrip(), "\n" + text.replace("\n", "\n\n")]
    if name in TABLES:
        forms += [title + text for title in TITLES]
        forms += [from_a_spreadsheet(text, title) for title in TITLES]
    for form in forms:
        windows = form.replace("\n", "\r\n")
        saved = [form.encode(), windows.encode("cp1252"), gzip.compress(windows.encode("utf-16"))]
        for content in (*saved, *map(windows.encode, ENCODINGS)):
            assert read(name, content) == clean, content


# In a HAR file such a number costs only its own entry.
@pytest.mark.parametrize(
    "name", [n for n, file in CLEAN_FILES.items() if "1250" in file.text and ".har" not in n]
)
def test_nan_and_infinity_are_refused_by_line(read, name):
    text = CLEAN_FILES[name].text
    line = text.partition("1250")[0].count("\n") + 1
    for number in ("nan", "-inf", "1e999") if ".toml" in name else ("NaN", "-Infinity", "1e999"):
        with pytest.raises(BadInput, match=f"line {line}: .*(finite|NaN)"):
            read(name, text.replace("1250", number))


@pytest.mark.parametrize("name", [name for name in CLEAN_FILES if name != "pacegate.toml"])
def test_an_empty_file_is_refused(read, name):
    for content in (b"", b" \r\n", "\r\n".encode("utf-16"), b"\xef\xbb\xbf"):
        with pytest.raises(BadInput, match=r"is empty|holds no history|no line reads"):
            read(name, content)


@pytest.mark.parametrize("name", TABLES)
def test_an_open_quote_in_a_column_of_notes_does_not_swallow_the_rows_below(read, name):
    header, first, second, *rest = CLEAN_FILES[name].text.splitlines()
    with pytest.raises(BadInput, match=r"line 3: .*never closed"):
        read(name, "\n".join([f"{header},notes", first, f'{second},"odd', *rest]))


def test_a_row_added_in_another_encoding_garbles_no_other(read):
    text, row = CLEAN_FILES["samples.csv"].text, "café,duration,3,ms,1\n"
    mixed = text.encode() + row.encode("cp1252")
    assert read("samples.csv", mixed) == read("samples.csv", text + row)


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("contract.csv", "stack,time,unit\na,2,s\na,3,\n", "line 3: mixed units"),
        ("samples.csv", "scenario,metric,value\na,b,1\nA,b,2\n", "line 3: b of A differs only"),
    ],
)
def test_a_likely_slip_is_pointed_out(read, name, text, warning):
    [said] = read(name, text).warnings
    assert warning in said


@pytest.mark.parametrize("name", CLEAN_FILES)
@settings(max_examples=25)
@given(slips=st.lists(st.tuples(st.integers(0, 999), st.sampled_from(ODD)), min_size=1, max_size=2))
def test_a_spoiled_file_is_read_or_refused_and_never_crashes(read, name, slips):
    text = CLEAN_FILES[name].text
    for place, odd in slips:
        tokens = list(TOKEN.finditer(text))
        token = tokens[place % len(tokens)]
        text = text[: token.start()] + odd + text[token.end() :]
    with suppress(BadInput):
        assert not re.search(r"\b(nan|inf)\b", repr(read(name, text)))
