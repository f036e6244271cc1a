"""Reads the samples CSV: `scenario,metric,value`, and optionally `unit`, `round` and `commit`."""

import re
from collections import defaultdict

from analysis.errors import BadInput
from analysis.formats.decimals import read_numbers
from analysis.formats.samples.sample_file import Collector, SampleFile, SampleFormat
from analysis.formats.tables import Row, Table, read_table
from analysis.formats.text import decode
from analysis.stats.samples import SampleHistory

REQUIRED_COLUMNS = ("scenario", "metric", "value")
OPTIONAL_COLUMNS = ("unit", "round", "commit")


def read_samples_csv(text: str, source: str) -> SampleFile | None:
    """None if the text has no such header."""
    table = read_table(text, source, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
    if table is None:
        return None
    column = read_numbers(table, "value")
    found = Collector()
    for row, value, round in zip(table.rows, column.values, _rounds(table), strict=True):
        found.add(row.where, *_names(row), [value], round=round)
    warnings = column.warnings + _differing_in_case(table)
    commits = {row.cells.get("commit") for row in table.rows}
    if len(commits) > 1:
        warnings += (
            f"{source} holds {len(commits)} commits, whose samples are pooled here. "
            "To follow them one by one, run `pacegate changes`.",
        )
    return SampleFile(format=SampleFormat.CSV, samples=found.samples(), warnings=warnings)


def read_history(data: bytes, source: str) -> SampleHistory:
    """Commits keep the file's order, which is oldest first."""
    required = ("commit", *REQUIRED_COLUMNS)
    table = read_table(decode(data, source), source, required, ("unit", "round"))
    if table is None or not table.rows:
        raise BadInput(
            f"{source} holds no history. Give a CSV with the columns {', '.join(required)} and "
            "a row for each sample, oldest commit first."
        )
    units = Collector()
    commits: dict[str, Collector] = defaultdict(Collector)
    column = read_numbers(table, "value")
    for row, value, round in zip(table.rows, column.values, _rounds(table), strict=True):
        names = _names(row)
        units.hold_to_unit(row.where, *names)
        commits[row.filled("commit")].add(row.where, *names, [value], round=round)
    blocks = ((commit, block) for commit, found in commits.items() for block in found.samples())
    return SampleHistory(blocks=tuple(blocks), warnings=column.warnings + _differing_in_case(table))


def _names(row: Row) -> tuple[str, str, str]:
    return row.filled("scenario"), row.filled("metric"), row.cells.get("unit", "")


def _differing_in_case(table: Table) -> tuple[str, ...]:
    """A slip of the shift key would otherwise take samples out of their metric unnoticed."""
    spellings: dict[tuple[str, str], tuple[str, str]] = {}
    for row in table.rows:
        scenario, metric, _ = _names(row)
        first = spellings.setdefault((scenario.casefold(), metric.casefold()), (scenario, metric))
        if first != (scenario, metric):
            return (
                f"{row.where}: {metric} of {scenario} differs only in case from {first[1]} of "
                f"{first[0]}, and is read as another metric.",
            )
    return ()


def _rounds(table: Table) -> list[int]:
    """Each row's round, counted from 1. A round may be a number or any other label."""
    if not any(row.cells.get("round") for row in table.rows):
        return [1] * len(table.rows)
    labels = [row.filled("round") for row in table.rows]
    wholes = [re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", label) for label in labels]
    numbers = [int(whole[1]) for whole in wholes if whole]
    if len(numbers) == len(labels):
        return numbers if min(numbers) > 0 else [number + 1 for number in numbers]
    order = sorted(set(labels), key=lambda label: (len(label), label))
    places = {label: place for place, label in enumerate(order, start=1)}
    return [places[label] for label in labels]
