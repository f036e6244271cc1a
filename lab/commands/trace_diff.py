"""`pacegate trace-diff`: what changed between the traces of two sides."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.terminal import JsonOption


def command(
    before: Annotated[Path, typer.Argument(help="A trace file, or a folder of them.")],
    after: Annotated[Path, typer.Argument(help="The same, for the side to judge.")],
    suite: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A pacegate.toml whose [traces] rules to apply."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write a page with the pictures.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two sets of traces.

    Finds spans added and removed, changed call counts, new errors and latency shifts. In a folder,
    each file is an iteration. Exits with 1 if there is a change, even for the better, and with 3 if
    a side has no spans.
    """
    from lab.cli.trace_diff import diff_files

    raise typer.Exit(diff_files(before, after, suite=suite, out=out, as_json=as_json))
