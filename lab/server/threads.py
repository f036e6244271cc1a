"""The threads beside a server: its pulse, and the chores or else the calls to the workers."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from django.conf import settings
from django.db import connection
from django.utils import timezone

from lab.server.tasks import ROUTINES, do_chore, surviving
from scheduler.tasks import heartbeats
from scheduler.tasks.wakeups import woken
from web.metrics.responses import save_responses

logger = logging.getLogger(__name__)

_GATHER_WAKES_S = 0.1
_FINISH_WITHIN_S = 20
"""A chore that is cut off is taken up again."""


@contextmanager
def background_work() -> Iterator[None]:
    with ExitStack() as threads:
        pulse_every_s = heartbeats.shortest_outage().total_seconds() / 4
        threads.enter_context(_repeating("pulse", _record_pulse, pulse_every_s))
        if settings.REDIS_URL:
            watch_every_s = heartbeats.WORKER_SILENCE.total_seconds()
            threads.enter_context(_repeating("watch", _watch_workers, watch_every_s))
        # Each has its own thread: an explanation can take minutes, which leases must not wait for.
        for chore, routine in ROUTINES.items():
            if settings.REDIS_URL:
                from lab.server.celery import send

                threads.enter_context(_repeating(chore, partial(send, chore), every_s=None))
            else:
                threads.enter_context(_repeating(chore, partial(do_chore, chore), routine.every_s))
        yield


def _record_pulse() -> None:
    with surviving("pulse"):
        heartbeats.record_server_pulse(timezone.now())
        save_responses()


def _watch_workers() -> None:
    with surviving("watch"):
        if not heartbeats.a_worker_runs(timezone.now()):
            logger.error(heartbeats.NO_WORKER)


@contextmanager
def _repeating(name: str, work: Callable[[], None], every_s: float | None) -> Iterator[None]:
    """On a thread of its own until the exit, and early if a chore of that name is woken."""
    due, stopping = threading.Event(), threading.Event()

    def hear(sender: object, **_: object) -> None:
        if sender == name:
            due.set()

    def repeat() -> None:
        while not stopping.wait(_GATHER_WAKES_S):
            due.wait(every_s)
            due.clear()
            if not stopping.is_set():
                work()
        connection.close()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    woken.connect(hear)
    thread.start()
    try:
        yield
    finally:
        woken.disconnect(hear)
        stopping.set()
        due.set()
        thread.join(_FINISH_WITHIN_S)
