"""`pacegate changes`: steps and slow creep in a history of samples."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from lab.cli.terminal import ExitCode, JsonOption, print_json, print_warning, stdout

if TYPE_CHECKING:
    from analysis.stats.history.change_points import MetricChange


def command(
    file: Annotated[
        Path, typer.Argument(help="A CSV with the columns commit, scenario, metric and value.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Find steps and slow creep in a history of samples.

    The rows go from the oldest commit to the newest. Exits with 1 if a change is for the worse.
    """
    from analysis.formats.samples.csv_file import read_history
    from analysis.formats.text import read_bytes
    from analysis.stats.history.change_points import changes_in_history

    found = changes_in_history(read_history(read_bytes(file), str(file)))
    for warning in found.warnings:
        print_warning(warning)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        stdout.print(_table(found.changes) if found.changes else "No step and no creep found.")
        if not all(change.confirmed for change in found.changes):
            stdout.print("\n* One commit shows it so far. Measure the next one to be sure.")
    if any(change.worse for change in found.changes):
        raise typer.Exit(ExitCode.SOMETHING_WORSE)


def _table(changes: "tuple[MetricChange, ...]") -> Table:
    from analysis.reports.wording import number, one_line, percent, short_commit

    headings = "Metric", "Commit", "Kind", "Change", "Level"
    table = Table(*(Column(text, overflow="fold") for text in headings), box=None, pad_edge=False)
    for change in changes:
        amount = "from zero" if change.change_pct is None else percent(change.change_pct)
        cells = (
            f"{change.scenario} {change.metric}",
            " to ".join(map(short_commit, dict.fromkeys((change.commit, change.last_commit)))),
            change.kind if change.confirmed else f"{change.kind}*",
            f"{amount} worse" if change.worse else amount,
            f"{number(change.before)} to {number(change.after)} {change.unit}",
        )
        table.add_row(*map(one_line, cells), style="red" if change.worse else None)
    return table
