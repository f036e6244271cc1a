"""Adds comparisons to the history, searches it for alerts, and announces both."""

from datetime import datetime
from functools import cache

from django.db import transaction
from django.db.models import Exists, OuterRef

from analysis.commits.revisions import lineage_of
from analysis.history.alerts import update_alerts
from analysis.history.ingest import ingest_comparison, lock_project
from analysis.history.series import History, history_of
from analysis.models import Alert, Point, Series, StoredComparison
from scheduler.models import ImportedChange
from scheduler.outbox.triggers import announce_alerts, announce_red, announce_result
from scheduler.tasks.isolation import log_and_continue

_BATCH = 100
"""Of each kind of work in one sweep, so that a large import does not hold up the leases."""


def publish(stored: StoredComparison, *, announce: bool = True) -> None:
    """Announces a comparison that is being stored, and adds it to the history after the commit."""
    if announce:
        announce_result(stored, stored.verdict)
        announce_red(stored)
    # Whatever goes wrong there, the verdict is stored, and the sweep makes up for it.
    transaction.on_commit(lambda: _ingest(stored), robust=True)


@transaction.atomic
def _ingest(stored: StoredComparison) -> None:
    changed = ingest_comparison(stored)
    if changed and not ImportedChange.objects.filter(comparison=stored, backfill=True).exists():
        announce_alerts(changed)


def sweep_history(now: datetime) -> None:
    """Ingests what was missed, and searches what is new. Safe in several processes at once."""
    unfiled = StoredComparison.objects.filter(filed=False)
    for stored in unfiled.order_by("id")[:_BATCH]:
        with log_and_continue(f"add {stored} to the history"):
            _ingest(stored)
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
        with log_and_continue(f"search the history of {series[series_id]}"), transaction.atomic():
            lock_project(project_id)
            history = history_of(series[series_id], branch, lineage(project_id))
            announce_alerts(_news_among(update_alerts(history, now), history))
        unsearched.filter(series_id=series_id, branch=branch, id__lte=last_id).update(searched=True)


def _news_among(changed: list[Alert], history: History) -> list[Alert]:
    """Leaves out what a backfill brought to light. The pages show it, and nobody is called."""
    if not changed:
        return []
    points = history.series.points.filter(branch=history.branch, flag="")
    old = points.filter(comparison__imported_change__backfill=True)
    backfilled = set(old.values_list("revision__commit", flat=True))
    if backfilled and not points.filter(searched=False).exclude(pk__in=old).exists():
        return []
    return [
        it
        for it in changed
        if not (it.is_unresolved and (it.last_commit or it.commit) in backfilled)
    ]
