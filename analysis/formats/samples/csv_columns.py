"""Tells which column of a samples CSV a heading names, as people spell it."""

import re

from analysis.errors import BadInput
from analysis.formats.tables import Row, Table
from analysis.stats.units import conversion_factor, is_convertible

_PATTERNS = {
    "scenario": r"scenarios?(?: name)?",
    "metric": r"metrics?(?: name)?",
    "value": r"values?",
    "unit": r"(?:\w+ )?units?(?: name| of \w+)?|uom",
    "round": r"rounds?(?: id| no| number)?",
    "commit": r"(?:git )?commits?(?: id| sha| hash)?",
    "date": r"(?:commit )?date|timestamp",
}
_VALUE_WITH_UNIT = re.compile(r"values?(?:\s*[(\[](?:in )?(.+)[)\]]|[ _/-]+(?:in[ _])?(\w+))")
# These are as often the name of a variant or of a statistic.
_NOT_ONLY_UNITS = ("b", "min")


def column_named(heading: str, first_cell: str) -> str:
    """The column that a heading stands for, or the heading. A unit is also told by its cell."""
    words = " ".join(re.findall(r"[^\W_]+", heading))
    if _unit_in(heading):
        return "value"
    for name, pattern in _PATTERNS.items():
        if re.fullmatch(pattern, words):
            return name
    is_unit = is_convertible(first_cell) and first_cell.lower() not in _NOT_ONLY_UNITS
    return "unit" if is_unit else heading


def units_of(table: Table) -> list[str]:
    """Each row's unit: from its own cell, or from a heading such as `value (ms)`."""
    heading = table.headings["value"]
    common = _unit_in(heading)
    return [_unit_of(row, common, heading) for row in table.rows]


def _unit_of(row: Row, common: str, heading: str) -> str:
    unit = row.cells.get("unit", "")
    if unit.isdecimal() and unit != "1":
        raise BadInput(
            f"{row.where}: the unit is {unit}, so the value seems to be split at a comma. "
            "Write it with no thousands separator, and a point for decimals."
        )
    if common and conversion_factor(unit, common) != 1:
        raise BadInput(
            f"{row.where}: the unit is {unit}, and the heading says {heading}. Correct one of them."
        )
    return unit or common


def _unit_in(heading: str) -> str:
    found = _VALUE_WITH_UNIT.fullmatch(heading)
    unit = (found[1] or found[2]).strip() if found else ""
    return unit if is_convertible(unit) or unit in ("%", "fps", "count") else ""
