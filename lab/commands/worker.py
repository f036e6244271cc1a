"""`pacegate worker`."""

from typing import Annotated

import typer

from lab.cli.terminal import print_note
from lab.server.log_format import log_events_by_default


def command(
    concurrency: Annotated[
        int,
        typer.Option(
            "--concurrency", metavar="N", min=1, max=64, help="How many jobs to explain at once."
        ),
    ] = 2,
    beat: Annotated[bool, typer.Option("--beat", help="Run `pacegate beat` here too.")] = False,
) -> None:
    """Do the server's background work. Needs REDIS_URL."""
    from lab.server.startup import start_django_for_celery

    log_events_by_default()
    start_django_for_celery()
    from lab.server.celery import run_worker

    print_note("The worker is running.")
    run_worker(concurrency, beat)
