"""The story's working days. Each takes seconds, and is moved into the past when all are over."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice, pairwise

from django.apps import apps
from django.db import transaction
from django.db.models import DateTimeField, F, Model
from django.utils import timezone

from analysis.models import Point
from devices.models import AttemptSummary
from lab.cli.terminal import progress_bar
from scheduler.models import Attempt, Bisection, Build, Job
from scheduler.tasks.wakeups import Task, wake

_POLL_S = 0.2
_TIMEOUT_S = 60
_SATURDAY = 5


class Days:
    def __init__(self, total: int) -> None:
        self._total = total
        self.ends: list[datetime] = []
        """When each one that is over really ended."""

    @contextmanager
    def day(self) -> Iterator[None]:
        """Shows a day's progress, and on exit waits for all work that was submitted within it."""
        with progress_bar() as show:
            done = len(self.ends)
            show(f"Measuring day {done + 1} of {self._total}", 100 * done // self._total)
            yield
            while not _is_idle():
                time.sleep(_POLL_S)
        self.ends.append(timezone.now())


def wait_for(is_done: Callable[[], bool], waking: Task | None = None) -> None:
    """Polls until `is_done`. A time-out is silent, since the chapter reports it."""
    deadline = time.monotonic() + _TIMEOUT_S
    while not is_done() and time.monotonic() < deadline:
        if waking:
            wake(waking)
        time.sleep(_POLL_S)


def _is_idle() -> bool:
    # In the order in which one leads to the next, so that no work slips between two queries.
    underway = (
        Job.objects.filter(state__in=Job.OPEN),
        Bisection.objects.filter(state=Bisection.State.RUNNING),
        Point.objects.filter(searched=False),
    )
    return not any(rows.exists() for rows in underway)


def working_days_before(today: date, how_many: int) -> list[date]:
    """Returns that many weekdays before today, oldest first."""
    earlier = (today - timedelta(days=back) for back in count(1))
    return sorted(islice((day for day in earlier if day.weekday() < _SATURDAY), how_many))


@transaction.atomic
def back_date(ends: Sequence[datetime]) -> None:
    """Moves each day but the last into the past, given when each really ended."""
    today = ends[-1].date()
    spans = pairwise([datetime.min.replace(tzinfo=UTC), *ends[:-1]])
    # Oldest first: what has been moved then lies before every span that is still to come.
    for (start, end), day in zip(spans, working_days_before(today, len(ends) - 1), strict=True):
        for model, field in _dated_fields():
            rows = model._default_manager.filter(**{f"{field}__gt": start, f"{field}__lte": end})
            rows.update(**{field: F(field) - (today - day)})


def _dated_fields() -> list[tuple[type[Model], str]]:
    """Returns the history's date fields. Hosts, phones and sign-ins stay in the present."""
    models: list[type[Model]] = [Attempt, Bisection, Build, Job, AttemptSummary]
    models += apps.get_app_config("analysis").get_models()
    fields = ((model, field) for model in models for field in model._meta.fields)
    return [(model, field.name) for model, field in fields if isinstance(field, DateTimeField)]
