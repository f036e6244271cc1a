"""The story's working days. Each takes seconds, and is moved into the past when all are over."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.utils import timezone

from analysis.models import Point
from lab.cli.terminal import progress_bar
from scheduler.models import Bisection, Job
from scheduler.tasks.wakeups import Chore, wake

_LOOK_EVERY_S = 0.2
_PATIENCE_S = 60


class Days:
    def __init__(self, total: int) -> None:
        self._total = total
        self.ends: list[datetime] = []
        """When each one that is over really ended."""

    @contextmanager
    def day(self) -> Iterator[None]:
        """Ends once the lab has finished all that was submitted within it."""
        with progress_bar() as show:
            done = len(self.ends)
            show(f"Measuring day {done + 1} of {self._total}", 100 * done // self._total)
            yield
            while not _is_at_rest():
                time.sleep(_LOOK_EVERY_S)
        self.ends.append(timezone.now())


def wait_for(is_done: Callable[[], bool], waking: Chore | None = None) -> None:
    """Gives up in the end, and leaves it to the chapter to say so."""
    deadline = time.monotonic() + _PATIENCE_S
    while not is_done() and time.monotonic() < deadline:
        if waking:
            wake(waking)
        time.sleep(_LOOK_EVERY_S)


def _is_at_rest() -> bool:
    # In the order in which one leads to the next, so that no work slips between two queries.
    underway = (
        Job.objects.filter(state__in=Job.OPEN),
        Bisection.objects.filter(state=Bisection.State.RUNNING),
        Point.objects.filter(searched=False),
    )
    return not any(rows.exists() for rows in underway)
