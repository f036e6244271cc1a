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
    """Start a lab of virtual phones, and measure four weeks of a chat app's commits."""
    from lab.demo.once import judge_two_commits
    from lab.demo.telling import tell_the_story

    (judge_two_commits if once else tell_the_story)(port, as_json=as_json)
