"""`pacegate serve`."""

from contextlib import suppress
from typing import Annotated

import typer

from lab.cli.terminal import print_note
from lab.server.log_format import log_events_by_default


def command(
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 picks a free one.")
    ] = 8000,
    host: Annotated[
        str, typer.Option("--host", metavar="H", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    workers: Annotated[
        int, typer.Option("--workers", metavar="N", min=1, max=64, help="Processes that serve.")
    ] = 1,
) -> None:
    """Run the server: the pages, the API and the queue.

    Each process handles 16 requests at once, and opens up to 22 database connections.
    """
    from lab.server.web_server import serve

    log_events_by_default()
    with suppress(KeyboardInterrupt):
        serve(port, host, workers, _announce)


def _announce(url: str) -> None:
    from django.conf import settings

    from web.accounts.users import nobody_has_signed_in, sign_in_link

    print_note(f"Pacegate is serving {url}, with its data in {settings.HOME}.")
    if nobody_has_signed_in():
        print_note(f"Sign in with this link, which works once: {sign_in_link()}")
    if settings.REDIS_URL:
        print_note("REDIS_URL is set, so jobs end only while `pacegate worker` and `beat` run.")
