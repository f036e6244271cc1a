"""`pacegate inspect`: what a file is, and what Pacegate reads in it."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from lab.cli.terminal import JsonOption, print_json, print_warning, stdout

_NUMERIC = ("n", "Median", "Threshold")


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help="An APK, an R8 mapping, am instrument output, samples, traces, mocks, a suite "
            "or a contract, a Maestro flow, or a simpleperf profile."
        ),
    ],
    as_json: JsonOption = False,
) -> None:
    """Say what a file is, and what Pacegate reads in it.

    Exits with 0 for any file that it can read, even the output of a run that crashed, and otherwise
    with 2. With --json it prints the file's `kind`, and these keys:

    \b
    - samples: `format`, `metrics: [{scenario, metric, unit, n, median}]`
    - instrumentation: `complete`, `error`, `tests: [{class, name, status}]`;
      a status is passed, failed, ignored, skipped or unfinished
    - apk: `package`, `version_code`, `debuggable`, `launcher`,
      `instrumentation: [{runner, target}]`
    - profile: `format`, and the number of `samples` and `threads`
    - mocks, suite, mapping: `format`, and the number of `mocks`, `scenarios` or `classes`
    - trace: `format`, the numbers of `traces` and `spans`, and `starts: [{package, kind,
      duration_ms, main_thread: {running_ms, runnable_ms, sleeping_ms, io_ms}}]`,
      with null for what the trace does not record; a kind is cold, warm or hot
    - journey, for a Maestro flow: `app`, the number of `steps` with its sub-flows',
      `unsupported: [command]`, `problems: [{command, file, line, reason}]`, and the
      `variables` that it needs from the environment
    - contract: `format`, and the numbers of `stacks` and `budgets`
    """
    from analysis.reports.wording import one_line
    from lab.cli.file_kinds import inspect_file

    summary = inspect_file(file)
    for warning in summary.warnings:
        print_warning(one_line(warning))
    if as_json:
        print_json(summary.document)
        return
    stdout.print(one_line(summary.headline), style="bold")
    for note in summary.notes:
        stdout.print(one_line(note))
    if summary.rows:
        table = Table(
            box=None, pad_edge=False, header_style="dim", show_header=any(summary.columns)
        )
        for heading in summary.columns:
            table.add_column(
                heading, justify="right" if heading in _NUMERIC else "left", overflow="fold"
            )
        for row in summary.rows:
            table.add_row(*map(one_line, row))
        stdout.print()
        stdout.print(table)
