"""`pacegate behaviour-diff`: whether two builds return the same for the same input."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.terminal import ExitCode, JsonOption, print_json, stdout


def command(
    before: Annotated[
        Path, typer.Argument(help="Telemetry or the mock server's log, or a folder of them.")
    ],
    after: Annotated[Path, typer.Argument(help="The same, for the side to judge.")],
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A field to leave out, such as user.seen. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find functions whose output changed, and requests whose body did.

    Exits with 1 if a function deviates, and with 3 if none could be compared.
    """
    from analysis.behaviour.diff import BehaviourVerdict, diff_behaviour
    from analysis.behaviour.reader import read_behaviour_at
    from analysis.reports.behaviour.terminal import render_behaviour_terminal

    diff = diff_behaviour(read_behaviour_at(before), read_behaviour_at(after), ignore or ())
    if as_json:
        print_json(diff.model_dump(mode="json"))
    else:
        stdout.print(render_behaviour_terminal(diff))
    exit_codes = {
        BehaviourVerdict.SAME: ExitCode.NOTHING_WORSE,
        BehaviourVerdict.DEVIATES: ExitCode.SOMETHING_WORSE,
        BehaviourVerdict.INCOMPARABLE: ExitCode.NO_VERDICT,
    }
    raise typer.Exit(exit_codes[diff.verdict])
