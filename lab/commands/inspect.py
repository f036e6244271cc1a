"""`pacegate inspect`: what a file is, and what Pacegate reads in it."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from lab.terminal import JsonOption, print_json, print_warning, stdout

_NUMERIC = ("n", "Median", "Threshold")


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help="An APK, an R8 mapping, am instrument output, samples, traces, mocks, a suite "
            "or a contract."
        ),
    ],
    as_json: JsonOption = False,
) -> None:
    """Say what a file is, and what Pacegate reads in it."""
    from analysis.reports.wording import one_line
    from lab.inspecting import inspect_file

    finding = inspect_file(file)
    for warning in finding.warnings:
        print_warning(one_line(warning))
    if as_json:
        print_json(finding.document)
        return
    stdout.print(one_line(finding.headline), style="bold")
    if finding.rows:
        table = Table(
            box=None, pad_edge=False, header_style="dim", show_header=any(finding.columns)
        )
        for heading in finding.columns:
            table.add_column(
                heading, justify="right" if heading in _NUMERIC else "left", overflow="fold"
            )
        for row in finding.rows:
            table.add_row(*map(one_line, row))
        stdout.print()
        stdout.print(table)
