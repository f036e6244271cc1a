"""Reads a CSV file with a response time and a call stack in each row.

A row's time includes its callees'. Stacks start at the root; if every caller has rows too, they may
start at the innermost call. Without an iteration column, each row is an observation. A table has no
timeline, so callees are taken to overlap only as much as they must to fit in their caller.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean
from typing import NamedTuple, TypeAlias

from analysis.blame.call_stacks.headings import find_headings, unit_in
from analysis.blame.call_stacks.stacks import Names, Stack
from analysis.errors import BadInput
from analysis.formats.decimals import read_numbers
from analysis.formats.tables import CsvTable, read_table
from analysis.limits import MAX_BLAME_VALUES, MAX_SAMPLE_MAGNITUDE
from analysis.stats.units import conversion_factor, is_time

HEADER_HINT = "a CSV with the columns response_time_ms and call_stack"

# A bare > counts only where it closes no <, as it does in <init> and List<T>.
_SEPARATORS = (";", "->", "=>", "\u2192", "\u203a", " > ", "<-", " < ", "\n", "|", " / ", ">")
_MARKS_IN_NAMES = ("/", "\\", ",", "::", ":", "\t", " ", ".")


_Calls: TypeAlias = dict[Names, dict[Hashable, list[float]]]
"""The duration of each call, by stack and iteration."""


class StackFile(NamedTuple):
    stacks: list[Stack]
    warnings: tuple[str, ...] = ()


def read_stacks(text: str, source: str, unit: str = "ms") -> StackFile | None:
    """Reads a CSV of stacks, or returns None for other text. `unit` holds if it names none."""
    headings = find_headings(text)
    table = headings and read_table(text, source, [h.lower() for h in headings.values()])
    if not table:
        return None
    if not table.rows:
        raise BadInput(f"{source} has a header and no rows. Check the step that wrote it.")
    columns = {role: heading.lower() for role, heading in headings.items()}
    unit = unit_in(headings["duration"], source) or unit
    numbers = read_numbers(table, columns["duration"])
    units = [row.cells.get(columns.get("unit", "")) or unit for row in table.rows]
    durations_ms = list(map(in_ms, numbers.values, units, (row.where for row in table.rows)))
    warnings = _mixed_units(table, units)
    paths = _paths(table, columns["stack"])
    if "iteration" in columns:
        calls: _Calls = defaultdict(dict)
        for row, path, duration_ms in zip(table.rows, paths, durations_ms, strict=True):
            calls[path].setdefault(row.filled(columns["iteration"]), []).append(duration_ms)
        return StackFile(_by_iteration(calls, source), warnings)
    rows: dict[Names, list[float]] = defaultdict(list)
    for path, duration_ms in zip(paths, durations_ms, strict=True):
        rows[path].append(duration_ms)
    stacks = [Stack(path=path, durations_ms=tuple(values)) for path, values in rows.items()]
    return StackFile(stacks, warnings)


def join_files(files: Sequence[StackFile], source: str) -> StackFile:
    """Joins the files of a folder. Each of several is an iteration, unless it numbers its own."""
    if len(files) == 1:
        return files[0]
    calls: _Calls = defaultdict(dict)
    for place, file in enumerate(files):
        for stack in file.stacks:
            if not stack.calls:
                calls[stack.path][place] = list(stack.durations_ms)
            for number, count in enumerate(stack.calls):
                calls[stack.path][place, number] = [stack.durations_ms[number]] * round(count)
    warnings = tuple(warning for file in files for warning in file.warnings)
    return StackFile(_by_iteration(calls, source), warnings)


def in_ms(value: float, unit: str, where: str) -> float:
    if not is_time(unit):
        raise BadInput(f"{where}: {unit!r} is not a unit of time. Use ns, us, ms, s or min.")
    if not 0 <= value <= MAX_SAMPLE_MAGNITUDE:
        raise BadInput(f"{where}: {value:g} cannot be a duration. Correct it, or remove it.")
    return value * (conversion_factor(unit, "ms") or 1)


def splitter(stacks: Sequence[str]) -> Callable[[str], Names]:
    """Splits at the first of the separators that any of these stacks holds."""
    text = "\0".join(stacks)
    found = (mark for mark in _SEPARATORS if mark in text and (mark != ">" or "<" not in text))
    separator = next(found, None) or _mark_between_rows(set(stacks))
    return lambda stack: tuple(filter(None, map(str.strip, stack.split(separator))))


def _mark_between_rows(stacks: set[str]) -> str:
    """Finds a mark that separates calls. Names hold them too, so each caller must have a row."""
    for mark in _MARKS_IN_NAMES:
        callers = {stack.rpartition(mark)[0].strip() for stack in stacks if mark in stack}
        if callers and callers <= stacks:
            return mark
    return "\0"


def _mixed_units(table: CsvTable, units: list[str]) -> tuple[str, ...]:
    for row, unit in zip(table.rows, units, strict=True):
        if unit != units[0] and conversion_factor(unit, units[0]) != 1:
            return (
                f"{row.where}: mixed units. It is read in {unit}, and the first row in {units[0]}.",
            )
    return ()


def _paths(table: CsvTable, column: str) -> list[Names]:
    """Returns each row's path from the root down, also where the file starts at the innermost."""
    cells = list({row.filled(column) for row in table.rows})
    split = dict(zip(cells, map(splitter(cells), cells), strict=True))
    listed = set(split.values())
    if sum(path[1:] in listed for path in listed) > sum(path[:-1] in listed for path in listed):
        split = {cell: path[::-1] for cell, path in split.items()}
    if row := next((row for row in table.rows if not split[row.cells[column]]), None):
        raise BadInput(f"{row.where}: the call stack has no names. Fill it in, or remove the row.")
    return [split[row.cells[column]] for row in table.rows]


def _by_iteration(stacks: _Calls, source: str) -> list[Stack]:
    iterations = dict.fromkeys(label for calls in stacks.values() for label in calls)
    if len(stacks) * len(iterations) > MAX_BLAME_VALUES:
        raise BadInput(
            f"{source} has {len(stacks):,} call stacks in {len(iterations):,} iterations, which is "
            f"more than blame takes ({MAX_BLAME_VALUES:,} values). Give fewer iterations."
        )
    return [
        Stack(
            path=path,
            durations_ms=tuple(fmean(calls.get(label) or [0]) for label in iterations),
            calls=tuple(len(calls.get(label, ())) for label in iterations),
        )
        for path, calls in stacks.items()
    ]
