"""Reads a CSV file as a spreadsheet saves it: any delimiter, title rows, blank rows, any case."""

import csv
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from analysis.errors import BadInput
from analysis.formats.text import lines_of

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_HEADER_WITHIN_CHARS = 100_000


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    """The file and the line, for messages."""
    cells: dict[str, str]
    """By column, for the wanted columns that the header has."""

    def filled(self, column: str) -> str:
        if not self.cells[column]:
            raise BadInput(f"{self.where}: the {column} is empty. Fill it in, or remove the row.")
        return self.cells[column]


@dataclass(frozen=True)
class Table:
    delimiter: str
    rows: list[Row]


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]


def read_table(
    text: str, source: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Table | None:
    """None if no line looks like the header. Columns that were not asked for are ignored."""
    header = _find_header(text, required)
    if header is None:
        return None
    where = f"{source}, line {header.line}"
    if missing := [name for name in required if name not in header.names]:
        raise BadInput(
            f"{where}: the header has no column named {missing[0]}. "
            f"It needs {', '.join(required)}, in any order."
        )
    wanted = [name for name in (*required, *optional) if name in header.names]
    if repeated := [name for name in wanted if header.names.count(name) > 1]:
        raise BadInput(f"{where}: two columns are named {repeated[0]}. Remove or rename one.")
    return Table(header.delimiter, list(_rows(text, source, header, wanted)))


def _find_header(text: str, required: Sequence[str]) -> _Header | None:
    """The line that names most of the required columns, if it names more than half of them."""
    lines = text[:_HEADER_WITHIN_CHARS].split("\n")[:_HEADER_WITHIN_LINES]
    candidates = [
        _Header(number, delimiter, _split_header(line, delimiter))
        for number, line in enumerate(lines, start=1)
        for delimiter in _DELIMITERS
    ]

    def matches(header: _Header) -> int:
        return len(set(required) & set(header.names))

    best = max(candidates, key=matches, default=None)
    return best if best and matches(best) > len(required) / 2 else None


def _split_header(line: str, delimiter: str) -> list[str]:
    return _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))


def _rows(text: str, source: str, header: _Header, wanted: list[str]) -> Iterator[Row]:
    places = {name: header.names.index(name) for name in wanted}
    for number, cells in _records(text, source, header):
        if not any(cells) or _names(cells) == header.names:
            continue
        where = f"{source}, line {number}"
        if any(cells[len(header.names) :]):
            raise BadInput(
                f"{where} has {len(cells)} cells, and the header {len(header.names)}. "
                f"Put a cell that holds {header.delimiter!r} in double quotes."
            )
        cells += [""] * (len(header.names) - len(cells))
        yield Row(where, {name: cells[place] for name, place in places.items()})


def _records(text: str, source: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each record after the header, with the line that it starts on."""
    lines = islice(lines_of(text, source), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    number = header.line + 1
    try:
        for cells in reader:
            yield number, [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{source}, line {number}: {error}. Look for a double quote that is never closed."
        ) from None


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
