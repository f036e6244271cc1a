"""`pacegate compare`: a verdict on samples that were measured elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.stats.policy import Rule
from lab.terminal import JsonOption, print_warning


def command(
    before: Annotated[Path, typer.Argument(help="A file of samples, or a folder of them.")],
    after: Annotated[Path, typer.Argument(help="The same, for the side to judge.")],
    threshold: Annotated[
        float | None,
        typer.Option(metavar="PCT", help="The change that counts, in percent.  [default: 10]"),
    ] = None,
    rule: Annotated[
        Rule | None, typer.Option(help="How verdicts are made.  [default: rounds]")
    ] = None,
    suite: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A pacegate.toml with thresholds and gates to apply."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the reports.")] = Path(
        "pacegate-report"
    ),
    as_json: JsonOption = False,
) -> None:
    """Compare results that were measured elsewhere.

    Reads Jetpack Macrobenchmark and Microbenchmark JSON, Flashlight, Reassure, telemetry, and CSV
    with the columns scenario, metric and value. In a folder, each file is a round.
    """
    from analysis.formats.comparing import compare_sides
    from analysis.formats.sides import read_side
    from devices.suite import Suite
    from devices.suite_file import read_suite
    from lab.presenting import present

    policy = (read_suite(suite, print_warning) if suite else Suite()).policy_for_files(
        threshold, rule
    )
    comparison, measurements = compare_sides(read_side([before]), read_side([after]), policy)
    present(comparison, measurements, out=out, as_json=as_json)
