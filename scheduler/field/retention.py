"""Removes old field samples, and the names and records that only they needed."""

from datetime import date, timedelta

from django.conf import settings
from django.db.models import QuerySet

from scheduler.models import FieldImport, FieldName, FieldQuota, WeeklySketch
from scheduler.models.field import REST_OF_WEEK

_ROWS_AT_ONCE = 5_000


def oldest_day_kept(today: date) -> date:
    days = settings.KEEP_FIELD_DAYS
    return today - timedelta(days=days) if 0 < days < today.toordinal() else date.min


def expired_sketches(today: date) -> QuerySet[WeeklySketch]:
    """Returns the weeks whose last day has expired."""
    oldest = max(oldest_day_kept(today), date.min + REST_OF_WEEK)
    return WeeklySketch.objects.filter(week__lt=oldest - REST_OF_WEEK)


def prune_field(today: date) -> None:
    """A rollout that raised an alert keeps its page, with what its last look found."""
    while batch := list(expired_sketches(today).values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        WeeklySketch.objects.filter(pk__in=batch).delete()
    oldest = oldest_day_kept(today)
    FieldName.objects.filter(last_day__lt=oldest, rollout__alerts=None).delete()
    FieldImport.objects.filter(day__lt=oldest).delete()
    FieldQuota.objects.filter(day__lt=today - timedelta(days=1)).delete()
