"""Reads a CSV file as a spreadsheet saves it: any delimiter, title rows, blank rows, any case."""

import csv
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from analysis.errors import BadInput
from analysis.formats.text import lines_of
from analysis.limits import MAX_CSV_CELLS

DELIMITERS = ",;\t|"
_END = "\ufdd0"
"""One of the code points that Unicode keeps out of texts, for uses such as this."""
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
    if text.count(header.delimiter) > MAX_CSV_CELLS:
        raise BadInput(
            f"{source} has more than {MAX_CSV_CELLS:,} cells. Remove other columns, or split it."
        )
    return Table(header.delimiter, list(_rows(text, source, header, wanted)))


def _find_header(text: str, required: Sequence[str]) -> _Header | None:
    """The line that names most of the required columns, if it names more than half of them."""
    lines = text[:_HEADER_WITHIN_CHARS].split("\n")[:_HEADER_WITHIN_LINES]
    candidates = [
        _Header(number, delimiter, _names(split_line(line, delimiter)))
        for number, line in enumerate(lines, start=1)
        for delimiter in DELIMITERS
    ]

    def matches(header: _Header) -> int:
        return len(set(required) & set(header.names))

    best = max(candidates, key=matches, default=None)
    return best if best and matches(best) > len(required) / 2 else None


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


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
        yield Row(
            where, {name: cells[at] if at < len(cells) else "" for name, at in places.items()}
        )


def _records(text: str, source: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each record after the header, with the line that it starts on."""
    lines = islice(lines_of(text, source), header.line, None)
    # The csv module lets an open quote swallow the rest of the file. Then it swallows this too.
    reader = csv.reader(chain(lines, [_END]), delimiter=header.delimiter, skipinitialspace=True)
    number = header.line + 1
    try:
        for cells in reader:
            if cells == [_END] and next(lines, None) is None:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a cell runs on to the end of the file")
            yield number, [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{source}, line {number}: {error}. Look for a double quote that is never closed."
        ) from None


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
