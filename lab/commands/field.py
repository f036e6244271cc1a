"""`pacegate field`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import BadInput
from analysis.stats.policy import DEFAULT_THRESHOLD_PCT
from lab.cli.terminal import JsonOption, print_json, print_warning, stdout

group = typer.Typer(help="Compare and import latency from your users' phones.")


@group.command()
def compare(
    before: Annotated[Path, typer.Argument(help="A file of field samples, or a folder of them.")],
    after: Annotated[Path, typer.Argument(help="The same, for the side to judge.")],
    threshold: Annotated[
        float, typer.Option(metavar="PCT", help="The change that counts, in percent.")
    ] = DEFAULT_THRESHOLD_PCT,
    before_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Take only this version from BEFORE.")
    ] = None,
    after_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Take only this version from AFTER.")
    ] = None,
    flag: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Take BEFORE's samples without it, and AFTER's with it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare two versions, or a flag off and on, at p50, p90 and p99. It needs no server.

    Reads the harness's telemetry, and CSV with the columns scenario and value, and optionally
    metric, unit, version, flags, device_model, os_version and install. Phones are compared like
    with like. With a version or a flag to pick the sides, BEFORE and AFTER may be one file.
    """
    from analysis.field.comparison import compare_field
    from analysis.field.sentences import field_headline
    from analysis.field.sides import SideChoice, read_field_sides
    from analysis.reports.field import render_field_terminal
    from lab.cli.verdict_output import EXIT_CODES

    if not 0 < threshold < math.inf:
        raise BadInput(f"--threshold is {threshold:g}. Give a percentage above 0, such as 10.")
    earlier, later, warnings = read_field_sides(
        SideChoice(before, before_version), SideChoice(after, after_version), flag
    )
    comparison = compare_field(earlier, later, threshold)
    for warning in warnings:
        print_warning(warning)
    if as_json:
        words = {"sentence": field_headline(comparison), "warnings": warnings}
        print_json(comparison.model_dump(mode="json") | words)
    else:
        stdout.print(render_field_terminal(comparison))
    raise typer.Exit(EXIT_CODES[comparison.verdict])
