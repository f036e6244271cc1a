"""Turns a file, however it was saved, into text and JSON, or says why it is neither."""

import gzip
import io
import json
import math
import re
import reprlib
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from analysis.errors import BadInput
from analysis.limits import MAX_JSON_LINES_VALUES, MAX_JSON_VALUES, MAX_LINES, MAX_TEXT_BYTES, MIB

GZIP_MAGIC = b"\x1f\x8b"
_SNIFFED_BYTES = 4096
# Left to choose among code pages, it would read a short Windows-1252 file as another.
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_BINARY_KINDS = {
    b"PK\x03\x04": "a ZIP archive, such as an APK or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an old Office document, such as an Excel workbook",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"SQLite format 3": "an SQLite database",
}
# Bell, backspace and escape are left out: terminal logs hold them.
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_STRAY_BYTES_AS_CP1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", errors="replace") for byte in range(0x80, 0x100)
}
_LINE = re.compile(r".*\n|.+")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity|-?\d[\d.eE+-]*)')
_BRACE_OR_KEY = re.compile(r'[{}]|("(?:[^"\\]|\\.)*+")(\s*+:)?')
_HAR_START = re.compile(r'\s*\{\s*"log"\s*:\s*\{')
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class NotText(BadInput):
    """The data is binary."""


def read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name a file in it.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except FileNotFoundError:
        raise BadInput(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise BadInput(
            f"{path} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from None
    check_size(len(data), str(path))
    return data


def decode(data: bytes, source: str) -> str:
    """The text of `data`, with `\\n` for every line end and no byte order mark."""
    data = unpack(data, source)
    for magic, kind in _BINARY_KINDS.items():
        if data.startswith(magic):
            raise NotText(f"{source} is {kind}, not text. Unpack it, or export it as text.")
    text = _as_text(data, source)
    if "\x00" in text or _is_rich_in_controls(text[:_SNIFFED_BYTES]):
        raise NotText(f"{source} is a binary file, not text. Check that it is the right file.")
    # Before Android 7, adb's terminal doubled the carriage return on Windows.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined end to end have a mark at the start of each part.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff")


def unpack(data: bytes, source: str) -> bytes:
    """The content of a gzip file. Any other data comes back as it is."""
    if data.startswith(GZIP_MAGIC):
        try:
            with gzip.open(io.BytesIO(data)) as file:
                data = file.read(MAX_TEXT_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise BadInput(f"{source} is a damaged or cut-off gzip file. Copy it again.") from None
    check_size(len(data), source)
    return data


def check_not_empty(text: str, source: str) -> None:
    if not text.strip():
        raise BadInput(f"{source} is empty. Check the step that wrote it.")


def parse_json(
    text: str, source: str, *, first_line: int = 1, unique_keys: bool = False
) -> JsonValue:
    """Parses JSON, refusing NaN and infinity. `first_line` is where `text` starts in `source`.

    A HAR file keeps them: its readers check each entry, and one must not spoil the others.
    """
    check_not_empty(text, source)
    _limit_json_values(text, source, MAX_JSON_VALUES)
    decoder = json.JSONDecoder() if _HAR_START.match(text) else _STRICT_JSON
    try:
        document: JsonValue = (_JSON_WITH_UNIQUE_KEYS if unique_keys else decoder).decode(text)
        return _without_lone_surrogates(document) if _ESCAPED_SURROGATE.search(text) else document
    except KeyError as error:
        raise BadInput(
            f"{source}, line {first_line + _lines_before_repeat(text, error.args[0])}: the key "
            f"{reprlib.repr(error.args[0])} comes twice in one object, so one of its values "
            "would be lost. Remove or rename one."
        ) from None
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        fix = "It looks cut off; write or copy it again." if cut_off else "Correct it there."
        raise BadInput(
            f"{source}, line {first_line + error.lineno - 1}, column {error.colno}: "
            f"not valid JSON ({error.msg.removesuffix(' at')}). {fix}"
        ) from None
    except ValueError:
        raise BadInput(
            f"{source}, line {first_line + _lines_before_bad_number(text)}: "
            "a number is NaN, infinite or too large. Remove it, or measure again."
        ) from None
    except RecursionError:
        raise BadInput(f"{source} is nested too deeply. Check that it is the right file.") from None


def parse_leading_json(text: str, where: str) -> JsonValue:
    """Returns the value that a piece of a log starts with. It may hold NaN, as Python prints it."""
    _limit_json_values(text, where, MAX_JSON_VALUES)
    try:
        document: JsonValue = json.JSONDecoder().raw_decode(text)[0]
        return _without_lone_surrogates(document) if _ESCAPED_SURROGATE.search(text) else document
    except (ValueError, RecursionError):
        raise BadInput(f"{where}: the JSON is cut off or damaged.") from None


def parse_json_lines(
    text: str, source: str, *, unique_keys: bool = False
) -> Iterator[tuple[int, JsonValue]]:
    """Each line that is not blank, with its number."""
    _limit_json_values(text, source, MAX_JSON_LINES_VALUES)
    for number, line in enumerate(lines_of(text, source), start=1):
        if line.strip():
            value = parse_json(line.rstrip(), source, first_line=number, unique_keys=unique_keys)
            yield number, value


def lines_of(text: str, source: str) -> Iterator[str]:
    if text.count("\n") > MAX_LINES:
        raise BadInput(f"{source} has more than {MAX_LINES:,} lines. Split it.")
    # Not splitlines(): it also splits at U+2028, which a JSON string or a cell may hold.
    return (line[0] for line in _LINE.finditer(text))


def evident_encoding(head: bytes) -> str:
    """Returns UTF-16 or UTF-32 if the start of a file shows it, and otherwise nothing."""
    head = head[:_SNIFFED_BYTES]
    if head.count(0) <= len(head) / 16 and head[:2] not in (BOM_UTF16_LE, BOM_UTF16_BE):
        return ""
    from charset_normalizer import from_bytes  # Slow to import, and few files need it.

    # Digits and punctuation have a zero byte in both, so no character is cut at the last zero.
    head = head[: head.rfind(0) // 2 * 2 + 2]
    # By default it finds a log with escape sequences too messy to be text.
    found = from_bytes(head, cp_isolation=_WIDE_ENCODINGS, threshold=math.inf).best()
    return found.encoding.replace("_", "-") if found else ""


def with_stray_bytes_read(text: str) -> str:
    """Reads as Windows-1252 the bytes that `surrogateescape` kept because they are not UTF-8."""
    return text if text.isascii() else text.translate(_STRAY_BYTES_AS_CP1252)


def _limit_json_values(text: str, source: str, limit: int) -> None:
    if len(text) > limit and sum(map(text.count, ",[{")) > limit:
        raise BadInput(f"{source} holds more than {limit:,} JSON values. Split it.")


def check_size(unpacked_bytes: int, source: str) -> None:
    if unpacked_bytes > MAX_TEXT_BYTES:
        raise BadInput(
            f"{source} holds more than {MAX_TEXT_BYTES // MIB} MiB, the limit for one file. "
            "Split it, or record less."
        )


def _as_text(data: bytes, source: str) -> str:
    if encoding := evident_encoding(data):
        return _decode_as(encoding, data, source)
    with suppress(UnicodeDecodeError):
        return data.decode()
    if b"\0" in data or data.decode(errors="ignore").isascii():
        return data.decode("cp1252", errors="replace")
    # A row added by another editor, or a name that the kernel cut short, must not garble the rest.
    return with_stray_bytes_read(data.decode(errors="surrogateescape"))


def _decode_as(encoding: str, data: bytes, source: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise BadInput(
            f"{source} starts as {encoding.upper()} text but is damaged at byte {error.start}. "
            "Save it again as UTF-8."
        ) from None


def _is_rich_in_controls(head: str) -> bool:
    return len(_CONTROL.findall(head)) > max(1, len(head) / 100)


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError(literal)
    return number


def _with_unique_keys(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise KeyError(key)
    return found


_STRICT_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_JSON_WITH_UNIQUE_KEYS = json.JSONDecoder(
    parse_float=_finite, parse_constant=_finite, object_pairs_hook=_with_unique_keys
)


def _lines_before_repeat(text: str, key: str) -> int:
    seen_in_open_objects = []
    for token in _BRACE_OR_KEY.finditer(text):
        if token[0] == "{":
            seen_in_open_objects.append(False)
        elif token[0] == "}":
            seen_in_open_objects.pop()
        elif token[2] and json.loads(token[1]) == key:
            if seen_in_open_objects[-1]:
                return text.count("\n", 0, token.start())
            seen_in_open_objects[-1] = True
    return 0


def _lines_before_bad_number(text: str) -> int:
    for token in _STRING_OR_NUMBER.finditer(text):
        try:
            _finite(token[1] or "0")
        except ValueError:
            return text.count("\n", 0, token.start())
    return 0


def _without_lone_surrogates(document: JsonValue) -> JsonValue:
    """Replaces each escaped half of a character, which could be neither printed nor stored."""
    mended: JsonValue = json.loads(
        json.dumps(document, ensure_ascii=False).encode(errors="replace")
    )
    return mended
