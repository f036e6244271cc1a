"""`pacegate beat`."""

from lab.terminal import print_note


def command() -> None:
    """Tell the workers when background work is due. Needs REDIS_URL."""
    from lab.startup import start_django_for_celery

    start_django_for_celery()
    from lab.celery import run_beat

    print_note("Beat is running.")
    run_beat()
