"""Options that the commands which call the server share."""

from typing import Annotated

import typer

PatienceOption = Annotated[
    int | None,
    typer.Option(
        "--patience",
        metavar="S",
        min=0,
        help="Seconds that the server may be away at a time. By default 600, but until it has "
        "answered once, 5, or 60 when waiting for a verdict.",
    ),
]
JobArgument = Annotated[
    int | None, typer.Argument(metavar="[JOB]", min=1, help="The number that `submit` printed.")
]
CommitOption = Annotated[
    str | None,
    typer.Option(
        "--commit",
        metavar="REV",
        help="All of this commit's jobs. By default, the commit that `submit` would find.",
    ),
]
TokenProjectOption = Annotated[
    str | None, typer.Option("--project", metavar="P", help="Refuse another project's token.")
]
