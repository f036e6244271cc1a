"""`pacegate serve`."""

import threading
from contextlib import suppress
from typing import Annotated

import typer

from lab.terminal import print_note


def command(
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 picks a free one.")
    ] = 8000,
    host: Annotated[
        str, typer.Option("--host", metavar="H", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
) -> None:
    """Run the server: the pages, the API and the queue."""
    from lab.serving import running_server

    with suppress(KeyboardInterrupt), running_server(port, host) as url:
        from devices.home import pacegate_home
        from web.accounts import nobody_has_signed_in, sign_in_link

        print_note(f"Pacegate is serving {url}, with its data in {pacegate_home()}.")
        if nobody_has_signed_in():
            print_note(f"Sign in with this link, which works once: {sign_in_link()}")
        threading.Event().wait()
