"""`pacegate check`."""

from typing import Annotated

import typer

from lab.cli import start_django
from lab.cli.terminal import ExitCode, print_error, print_note


def command(
    deploy: Annotated[
        bool, typer.Option("--deploy", help="Also check that it is safe on a network.")
    ] = False,
) -> None:
    """Check the server's settings, its database, its Redis and its bucket."""
    start_django(migrate=False)
    from lab.server.checks import problems

    found = list(problems(deploy))
    for problem in found:
        print_error(problem)
    if found:
        raise typer.Exit(ExitCode.BAD_INPUT)
    print_note("No problems.")
