"""`pacegate demo`: a whole lab in one command."""

from typing import Annotated

import typer

from lab.terminal import JsonOption


def command(
    once: Annotated[
        bool, typer.Option("--once", help="Judge a harmless and a slow commit, then exit.")
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The server's port. 0 picks one.")
    ] = 0,
    as_json: JsonOption = False,
) -> None:
    """Start a server, an agent and four virtual phones, and judge a few commits."""
    from lab.demo import run_demo

    run_demo(port, once=once, as_json=as_json)
