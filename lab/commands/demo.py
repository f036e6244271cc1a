"""`pacegate demo`: a whole lab in one command."""

from typing import Annotated

import typer

from lab.cli.terminal import JsonOption


def command(
    once: Annotated[
        bool, typer.Option("--once", help="Judge a harmless and a slow commit, then exit.")
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The server's port. 0 picks one.")
    ] = 0,
    as_json: JsonOption = False,
) -> None:
    """Start a lab of virtual phones, and measure four weeks of a chat app's commits.

    It keeps its data in a temporary folder, looks for no USB phone, and ignores your settings. With
    --json it prints `{jobs}` once all is measured. Without --once it adds `chapters: [{name,
    happened, text, url}]` and a `sign_in` link, and goes on serving.
    """
    from lab.demo.quick_run import judge_two_commits
    from lab.demo.tour import tell_the_story

    (judge_two_commits if once else tell_the_story)(port, as_json=as_json)
