"""`pacegate trace-diff`: what changed between the traces of two sides."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.terminal import ExitCode, JsonOption, print_json, print_note, print_warning, stdout

PAGE = "trace-diff.html"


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
    from analysis.reports.traces.html import render_page
    from analysis.reports.traces.terminal import render_terminal
    from analysis.traces.diff.comparison import diff_traces
    from analysis.traces.flows import aggregate
    from analysis.traces.identity import NO_RULES
    from analysis.traces.readers import read_iterations
    from devices.suite.reader import read_suite
    from lab.cli.out_folder import write_out

    rules = read_suite(suite, print_warning).traces.rules() if suite else NO_RULES
    old, new = (read_iterations(path, print_warning) for path in (before, after))
    diff = diff_traces(old, new, rules, with_graph=bool(out) or not as_json)
    if out:
        write_out(out, {PAGE: render_page(diff, aggregate(old, rules), aggregate(new, rules))})
    if as_json:
        print_json(diff.model_dump(mode="json", exclude={"graph"}))
    else:
        stdout.print(render_terminal(diff), soft_wrap=True)
    if out:
        print_note(f"Report: {out / PAGE}")
    if not diff.summary.compared:
        raise typer.Exit(ExitCode.NO_VERDICT)
    raise typer.Exit(ExitCode.SOMETHING_WORSE if diff.changes else ExitCode.NOTHING_WORSE)
