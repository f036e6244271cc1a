"""When each chore last ran to its end, on whichever server or worker."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from prometheus_client.core import Metric

from scheduler.tasks.wakeups import Chore
from web.metrics.families import gauge
from web.metrics.models import ChoreRun

_RESOLUTION = timedelta(seconds=10)
"""Some chores run each second in each process, and need not write as often."""


def record_run(chore: Chore, now: datetime) -> None:
    if not ChoreRun.objects.filter(chore=chore, at__gt=now - _RESOLUTION).exists():
        ChoreRun.objects.bulk_create(
            [ChoreRun(chore=chore, at=now)],
            update_conflicts=True,
            update_fields=["at"],
            unique_fields=["chore"],
        )


def chores() -> Iterator[Metric]:
    ran = {run.chore: run.at.timestamp() for run in ChoreRun.objects.all()}
    last = {(chore.value,): ran.get(chore, 0) for chore in Chore}
    yield gauge("chore_last_run_timestamp_seconds", "When the task last ran, or 0.", "chore", last)
