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
