"""Moves each day's finished records to an earlier working day. Only their dates change."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice, pairwise

from django.apps import apps
from django.db import transaction
from django.db.models import DateTimeField, F, Model

from devices.models import Outing
from scheduler.models import Attempt, Bisection, Build, Job

_SATURDAY = 5


def working_days_before(today: date, how_many: int) -> list[date]:
    """Oldest first."""
    earlier = (today - timedelta(days=back) for back in count(1))
    return sorted(islice((day for day in earlier if day.weekday() < _SATURDAY), how_many))


@transaction.atomic
def back_date(ends: Sequence[datetime]) -> None:
    """`ends` says when each day really ended. The last one stays where it is."""
    today = ends[-1].date()
    spans = pairwise([datetime.min.replace(tzinfo=UTC), *ends[:-1]])
    # Oldest first: what has been moved then lies before every span that is still to come.
    for (start, end), day in zip(spans, working_days_before(today, len(ends) - 1), strict=True):
        for model, field in _dated_fields():
            rows = model._default_manager.filter(**{f"{field}__gt": start, f"{field}__lte": end})
            rows.update(**{field: F(field) - (today - day)})


def _dated_fields() -> list[tuple[type[Model], str]]:
    """Of the history alone. Hosts, phones and sign-ins stay in the present."""
    models: list[type[Model]] = [Attempt, Bisection, Build, Job, Outing]
    models += apps.get_app_config("analysis").get_models()
    fields = ((model, field) for model in models for field in model._meta.fields)
    return [(model, field.name) for model, field in fields if isinstance(field, DateTimeField)]
