"""Holds a commit's status for the phone models that its base has results from, and it has not.

A pipeline may import each model in a call of its own. Until a model's results come, a comparison
with no verdict stands in their place. The status is pending for a while, and then says so.
"""

from collections.abc import Sequence
from copy import copy
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from analysis.commits.revisions import CommitLocation
from analysis.fingerprints import fingerprint
from analysis.models import StoredComparison
from analysis.results.store import store_comparison
from analysis.stats.comparison import Unjudged
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements
from scheduler.jobs.bases.verdicts import OtherChanges
from scheduler.models import ImportedChange
from scheduler.outbox.triggers import announce_commit

_REASON = "The base has results from this phone model, and this commit has none. Import them."


def await_models(change: ImportedChange, location: CommitLocation, models: Sequence[str]) -> None:
    """Holds a place for each model that has none yet. `change` is the unsaved one of another."""
    for model in models:
        awaited, policy, nothing = copy(change), Policy(), Measurements()
        awaited.phones, subject = model, _subject(model)
        if not _places_held(awaited):
            awaited.comparison = store_comparison(
                change.project,
                location,
                compare(nothing, policy, unjudged=[Unjudged(scenario=model, reason=_REASON)]),
                nothing,
                policy,
                [],
                subject=subject,
                imported=True,
                phones=model,
                repeats=OtherChanges(awaited).repeated,
            )
            awaited.awaited_until = timezone.now() + timedelta(seconds=settings.BASE_WAIT_S)
            awaited.save()


def stop_awaiting(change: ImportedChange) -> None:
    """Gives up the place that was held for these results, which are about to be stored."""
    if held := _places_held(change):
        ImportedChange.objects.filter(comparison__in=held).delete()
        places = StoredComparison.objects.filter(pk__in=held)
        places.filter(acceptances=None).delete()
        places.update(informs=StoredComparison.Informs.NOTHING)  # An acceptance stays on record.


def report_overdue_models(now: datetime) -> None:
    """Has the status say that there is no verdict. Safe in several processes at once."""
    overdue = ImportedChange.objects.filter(awaited_until__lte=now)
    for change in overdue.select_related("revision"):
        with transaction.atomic():
            if overdue.filter(pk=change.pk).update(awaited_until=None):
                announce_commit(change.revision, f"no results from {change.phones}")


def _places_held(change: ImportedChange) -> list[int]:
    held = change.project.imported_changes.filter(
        revision=change.revision,
        pull_request=change.pull_request,
        comparison__subject=_subject(change.phones),
    )
    return list(held.values_list("comparison", flat=True))


def _subject(model: str) -> str:
    return fingerprint("awaited import", model)
