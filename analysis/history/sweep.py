"""The background work on history: files what was missed, and searches what is new for alerts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache

from django.db import OperationalError, transaction
from django.db.models import Exists, OuterRef

from analysis.commits.revisions import lineage_of
from analysis.history.alerts import update_alerts
from analysis.history.ingest import file_comparison, lock_project
from analysis.history.series import history_of
from analysis.models import Point, Series, StoredComparison

logger = logging.getLogger(__name__)

_BATCH = 100
"""Of each kind of work in one sweep, so that a large import does not hold up the leases."""


def sweep_history(now: datetime) -> None:
    """Safe to run at any time, and in several processes at once."""
    unfiled = StoredComparison.objects.filter(filed=False)
    for stored in unfiled.order_by("id")[:_BATCH]:
        with _giving_up_on(stored):
            file_comparison(stored)
        unfiled.filter(pk=stored.pk).update(filed=True)
    _search_new_points(now)


def _search_new_points(now: datetime) -> None:
    unsearched = Point.objects.filter(searched=False)
    # Where a history has several new points, the last id stays.
    due = {
        (series_id, branch): pk
        for pk, series_id, branch in unsearched.order_by("id").values_list(
            "id", "series_id", "branch"
        )[:_BATCH]
    }
    has_budget = Exists(Point.objects.filter(series=OuterRef("pk"), budget__isnull=False))
    known = Series.objects.select_related("metric__scenario").annotate(has_budget=has_budget)
    series = known.in_bulk({pk for pk, _ in due})
    # Most series only explain others, and cannot raise an alert.
    if quiet := {pk for pk, it in series.items() if not (it.is_watched or it.has_budget)}:
        unsearched.filter(series__in=quiet, budget=None).update(searched=True)
        due = {key: last_id for key, last_id in due.items() if key[0] not in quiet}
    lineage = cache(lineage_of)
    for (series_id, branch), last_id in due.items():
        project_id = series[series_id].metric.scenario.project_id
        with _giving_up_on(series[series_id]), transaction.atomic():
            lock_project(project_id)
            update_alerts(history_of(series[series_id], branch, lineage(project_id)), now)
        unsearched.filter(series_id=series_id, branch=branch, id__lte=last_id).update(searched=True)


@contextmanager
def _giving_up_on(subject: object) -> Iterator[None]:
    """Only a database that is busy or away is worth another try. All else would fail for ever."""
    try:
        yield
    except OperationalError:
        raise
    except Exception:
        logger.exception("Could not bring the history of %s up to date", subject)
