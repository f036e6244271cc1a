"""Reads a column of numbers in any locale's spelling, and refuses a 1,234 that it cannot tell."""

import math
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.errors import BadInput
from analysis.formats.tables import CsvRow, CsvTable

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
    assumed: Sequence[int] = ()
    """The places of cells such as 1.234, which only the file's delimiter makes decimals."""


def read_numbers(table: CsvTable, column: str) -> Column:
    readings = [_readings(row, column) for row in table.rows]
    unclear = [i for i, reading in enumerate(readings) if len(set(reading.values())) > 1]
    proven = {mark for reading in readings if len(reading) == 1 for mark in reading}
    if len(proven) == 1:
        mark, unclear = proven.pop(), []
    else:
        mark = "," if table.delimiter == ";" else "."
        foreign = "." if mark == "," else ","
        if unclear and any(foreign in row.cells[column] for row in table.rows):
            row = table.rows[unclear[0]]
            raise ambiguous_number(row.where, row.cells[column])
    return Column([each.get(mark, next(iter(each.values()))) for each in readings], unclear)


def is_nearer_as_thousands(decimal: float, other: float) -> bool:
    """Whether, by ratio, `other` lies nearer to 1234 than to 1.234."""
    return abs(other) > abs(decimal) * math.sqrt(1000)


def ambiguous_number(where: str, cell: str, beside: float | None = None) -> BadInput:
    whole, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".")
    context = "" if beside is None else f" beside {beside:g}"
    return BadInput(
        f"{where}: {cell} is ambiguous{context}: its mark may be a decimal point or may separate "
        f"thousands. Write {whole}, or {decimal}0 if it is a decimal."
    )


def _readings(row: CsvRow, column: str) -> dict[str, float]:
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
            "Write digits only, such as 381.2, with any unit in a column named unit."
        )
    return readings
