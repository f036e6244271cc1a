"""`pacegate blame`: which call path made it slower."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.terminal import JsonOption


def command(
    sides: Annotated[
        list[Path],
        typer.Argument(
            metavar="[BEFORE] AFTER",
            help="Each a trace file, a folder of traces or of simpleperf profiles, or a CSV of "
            "response times and call stacks.",
        ),
    ],
    contract: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="In place of BEFORE: a CSV, TOML budgets, or blessed traces."
        ),
    ] = None,
    suite: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A pacegate.toml whose [traces] rules to apply."),
    ] = None,
    package: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The app to blame in system traces. Default: the one that starts in them, or all.",
        ),
    ] = None,
    before_mapping: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="R8's mapping.txt for BEFORE, or for blessed traces."),
    ] = None,
    after_mapping: Annotated[
        Path | None, typer.Option(metavar="FILE", help="R8's mapping.txt for AFTER.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write the blame graph and folded stacks."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Name the call path that made it slower.

    Ranks suspects by the time that they add to the scenario, each with its cause. In a folder, each
    file is an iteration. Exits with 1 if there is a suspect, or the contract is broken, and with 3
    if there are only leads, the scenario is slower with no suspect, or a contract matches nothing.
    """
    if len(sides) != (1 if contract else 2):
        raise typer.BadParameter("Give BEFORE and AFTER, or --contract FILE and AFTER.")
    from lab.cli.blame import BlameInput, blame_files, print_blame

    expected, measured = (
        BlameInput(contract or sides[0], before_mapping),
        BlameInput(sides[-1], after_mapping),
    )
    found = blame_files(
        expected, measured, is_contract=contract is not None, suite=suite, package=package
    )
    raise typer.Exit(print_blame(found, out=out, as_json=as_json))
