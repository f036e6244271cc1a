"""`pacegate field`."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analysis.errors import BadInput
from analysis.stats.policy import DEFAULT_THRESHOLD_PCT
from lab.cli.terminal import JsonOption, print_json, print_warning, stdout

if TYPE_CHECKING:
    from scheduler.field.receipt import ImportedSamples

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


@group.command("import")
def import_samples(
    file: Annotated[Path, typer.Argument(help="Field samples, as CSV or the harness's telemetry.")],
    project: Annotated[str, typer.Option("--project", metavar="P", help="The project.")],
    as_json: JsonOption = False,
) -> None:
    """Store a file of field samples. Importing the same samples again stores none twice.

    It sends the file to PACEGATE_URL, with PACEGATE_TOKEN. Without an address, run it on the
    server. Rows that two different files share are counted twice.
    """
    if os.environ.get("PACEGATE_URL"):
        from lab.client.submission import connected

        with connected() as client:
            imported = client.import_field(project, file)
    else:
        imported = _import_here(project, file)
    for sentence in imported.left_out:
        print_warning(sentence)
    if as_json:
        print_json(imported.model_dump(mode="json"))
    else:
        earlier = imported.already_stored
        again = f" An earlier import had stored {earlier:,}." if earlier else ""
        stdout.print(f"Stored {imported.stored:,} samples in {imported.project}.{again}")


def _import_here(name: str, file: Path) -> "ImportedSamples":
    from analysis.field.files import read_field_file
    from analysis.formats.text import read_bytes
    from lab.cli import start_django

    samples = read_field_file(read_bytes(file), str(file))
    start_django()
    from django.utils import timezone

    from scheduler.field.looks import look_at_project
    from web.administration.audit import COMMAND_LINE
    from web.administration.field_imports import import_and_audit
    from web.administration.registry import registered_project

    project = registered_project(name)
    imported = import_and_audit(project, samples, COMMAND_LINE)
    look_at_project(project.pk, timezone.now())
    return imported
