"""`pacegate beat`."""

from lab.cli.terminal import print_note


def command() -> None:
    """Tell the workers when background work is due. Needs REDIS_URL."""
    from lab.server.startup import start_django_for_celery

    start_django_for_celery()
    from lab.server.celery import run_beat

    print_note("Beat is running.")
    run_beat()
