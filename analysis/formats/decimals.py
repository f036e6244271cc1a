"""Reads a column of numbers in any locale's spelling, and never guesses at 1,234 in silence."""

import math
import re
import reprlib
from dataclasses import dataclass

from analysis.errors import BadInput
from analysis.formats.tables import Row, Table

_GROUPING_SPACE = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'\u2019](?=\d{3}(?!\d))")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class Column:
    values: list[float]
    warnings: tuple[str, ...] = ()


def read_numbers(table: Table, column: str) -> Column:
    readings = [_readings(row, column) for row in table.rows]
    unclear = [i for i, reading in enumerate(readings) if len(set(reading.values())) > 1]
    mark = "."
    warnings: tuple[str, ...] = ()
    if unclear:
        mark, warnings = _decimal_mark(table, readings, table.rows[unclear[0]], column)
    return Column([each.get(mark, next(iter(each.values()))) for each in readings], warnings)


def _readings(row: Row, column: str) -> dict[str, float]:
    """The cell's value under each decimal mark that its spelling allows."""
    cell = row.filled(column)
    text = _GROUPING_SPACE.sub("", cell).replace("\u2212", "-")
    readings = {
        mark: float(text.replace("," if mark == "." else ".", "").replace(mark, "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
    if not readings or not all(map(math.isfinite, readings.values())):
        raise BadInput(
            f"{row.where}: the {column} {reprlib.repr(cell)} is not a finite number. "
            "Write digits only, such as 381.2, or remove the row."
        )
    return readings


def _decimal_mark(
    table: Table, readings: list[dict[str, float]], unclear: Row, column: str
) -> tuple[str, tuple[str, ...]]:
    """Settles 1,234 by the other cells, or else by the mark that goes with the delimiter."""
    proven = {mark for reading in readings if len(reading) == 1 for mark in reading}
    if len(proven) == 1:
        return proven.pop(), ()
    cell = unclear.cells[column]
    written = {mark for row in table.rows for mark in ".," if mark in row.cells[column]}
    usual = "," if table.delimiter == ";" else "."
    if written == {usual}:
        return usual, ()
    # Beside whole numbers such as 987, the mark of 1,234 may well separate thousands.
    if len(written) > 1 or any(row.cells[column].lstrip("+-").isdigit() for row in table.rows):
        raise BadInput(
            f"{unclear.where}: {cell} is ambiguous: its mark may be a decimal point or may "
            "separate thousands. Save the file without thousands separators, with commas "
            "between cells and a point for decimals."
        )
    return written.pop(), (f"{unclear.where}: {cell} is read as a decimal, not as thousands.",)
