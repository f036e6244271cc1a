"""Stores what an app sent with a field key, within that key's quota for the day.

Anyone can read the key out of the app. So each day it may add only so many bytes and new names,
names that are stored already stay usable, and those that the lab knows have room of their own.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta

from django.conf import settings
from django.db import transaction

from analysis import limits
from analysis.field.samples import FieldSample
from analysis.history.ingest import lock_project
from scheduler.field.names import Kind, KindAndName, known_to_lab, screened
from scheduler.field.sketches import Sketches, add_sketches, sketches_of, stored_names
from scheduler.models import FieldName, FieldQuota
from scheduler.tasks.wakeups import Task, wake

_NEW_NAMES_A_DAY = {
    Kind.SCENARIO: limits.MAX_NEW_FIELD_SCENARIOS,
    Kind.VERSION: limits.MAX_NEW_FIELD_VERSIONS,
    Kind.FLAG: limits.MAX_NEW_FIELD_FLAGS,
    Kind.PHONE: limits.MAX_NEW_FIELD_PHONES,
}
_LATEST_DELIVERY = timedelta(days=28)
_RESERVED = (
    "the rest of today's storage for this key is kept for the scenarios and versions that the lab "
    "knows. Send fewer spans, or raise PACEGATE_FIELD_MB_PER_DAY"
)


class QuotaUsedUp(Exception):
    """The key may store nothing more today."""


def ingest_samples(
    project_id: int, key_id: int, samples: list[FieldSample], today: date
) -> Counter[str]:
    """Commits the samples that may be stored, and returns how many were not, by reason."""

    def day_of(sample: FieldSample) -> date:
        # A phone's clock can be years out.
        day = sample.time.date() if sample.time else today
        return day if today - _LATEST_DELIVERY <= day <= today else today

    checked = list(screened(project_id, samples))
    refused = Counter(reason for _, reason in checked if reason)
    if sketches := sketches_of((it for it, reason in checked if not reason), day_of):
        refused += _store(project_id, key_id, sketches, today)
    return refused


@transaction.atomic
def _store(project_id: int, key_id: int, sketches: Sketches, today: date) -> Counter[str]:
    lock_project(project_id)
    quota, _ = FieldQuota.objects.get_or_create(key_id=key_id, day=today)
    most_bytes = settings.FIELD_MB_PER_DAY * limits.MIB
    if quota.size_bytes >= most_bytes:
        raise QuotaUsedUp
    names = stored_names(project_id, sketches)
    refused: Counter[str] = Counter()
    if quota.size_bytes >= most_bytes / 2:
        sketches = _of_the_lab(project_id, sketches, refused)
    sketches = _within_new_names(project_id, sketches, names, quota, refused)
    quota.size_bytes += add_sketches(project_id, sketches, names)
    quota.save(update_fields=["size_bytes", "new_names"])
    if any((Kind.VERSION, key.version) not in names for key in sketches):
        wake(Task.LOOK_AT_FIELD)
    return refused


def _of_the_lab(project_id: int, sketches: Sketches, refused: Counter[str]) -> Sketches:
    scenarios = known_to_lab(project_id, Kind.SCENARIO, {key.scenario for key in sketches})
    versions = known_to_lab(project_id, Kind.VERSION, {key.version for key in sketches})
    kept = {}
    for key, sketch in sketches.items():
        if key.scenario in scenarios and key.version in versions:
            kept[key] = sketch
        else:
            refused[_RESERVED] += sketch.count
    return kept


def _within_new_names(
    project_id: int,
    sketches: Sketches,
    stored: Mapping[KindAndName, FieldName],
    quota: FieldQuota,
    refused: Counter[str],
) -> Sketches:
    """Returns the sketches whose new names fit in the quota, and counts those names against it."""
    new = {name for key in sketches for name in key.names} - stored.keys()
    for kind in Kind:
        texts = [text for of, text in new if of == kind]
        new -= {(kind, text) for text in known_to_lab(project_id, kind, texts)}
    used, kept = Counter(quota.new_names), {}
    for key, sketch in sketches.items():
        own = new.intersection(key.names)
        wanted = Counter(kind for kind, _ in own)
        full = (it for it in wanted if used[it] + wanted[it] > _NEW_NAMES_A_DAY[Kind(it)])
        if over := min(full, default=None):
            most = _NEW_NAMES_A_DAY[Kind(over)]
            refused[f"this key has added {most:,} new {over}s today, the limit"] += sketch.count
        else:
            used += wanted
            new -= own
            kept[key] = sketch
    quota.new_names = dict(used)
    return kept
