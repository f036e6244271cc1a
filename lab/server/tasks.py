"""What each chore runs and how often, whether on a thread of the server or in a worker."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.db import close_old_connections
from django.utils import timezone

from scheduler.database_errors import cause_of
from scheduler.explanations.worker import explain_due
from scheduler.health.review import review_health
from scheduler.outbox.delivery import deliver_due
from scheduler.storage.retention import apply_retention
from scheduler.tasks.heartbeats import agents_could_report
from scheduler.tasks.isolation import contained
from scheduler.tasks.sweep import sweep
from scheduler.tasks.wakeups import Chore
from web.metrics.tasks import record_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Routine:
    work: Callable[[datetime], object]
    every_s: float
    judges_silence: bool = False
    """Such work waits while no agent could have reported."""


ROUTINES = {
    Chore.SWEEP: Routine(sweep, 1, judges_silence=True),
    Chore.EXPLAIN: Routine(explain_due, 1),
    Chore.DELIVER: Routine(deliver_due, 5),
    Chore.REVIEW_HEALTH: Routine(review_health, 30, judges_silence=True),
    Chore.APPLY_RETENTION: Routine(apply_retention, 3600),
}


def do_chore(chore: Chore) -> None:
    routine, now = ROUTINES[chore], timezone.now()
    with surviving(chore):
        if not routine.judges_silence or agents_could_report(now):
            routine.work(now)
            record_run(chore, timezone.now())


@contextmanager
def surviving(name: str) -> Iterator[None]:
    """One turn of background work, on a connection that is known to be alive."""
    try:
        with contained(f"finish {name}, which will run again"):
            close_old_connections()
            yield
    except Exception as error:
        logger.warning("%s waits for the database: %s", name, cause_of(error))
