"""Stores what an app sent with a field key, within that key's quota for the day.

Anyone can read the key out of the app. So each day it may add only so many bytes and new names,
names that are stored already stay usable, and those that the lab knows have room of their own.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from analysis import limits
from analysis.field.samples import FieldSample
from analysis.field.sketch import LatencySketch
from analysis.history.ingest import lock_project
from scheduler.field.group_commit import GroupCommit
from scheduler.field.names import Kind, KindAndName, known_to_lab, screened
from scheduler.field.sketches import (
    Sketches,
    SketchKey,
    StoredName,
    add_sketches,
    sketches_of,
    stored_names,
)
from scheduler.models import FieldQuota
from scheduler.tasks.wakeups import Task, wake

_NEW_NAMES_A_DAY = {
    Kind.SCENARIO: limits.MAX_NEW_FIELD_SCENARIOS,
    Kind.VERSION: limits.MAX_NEW_FIELD_VERSIONS,
    Kind.FLAG: limits.MAX_NEW_FIELD_FLAGS,
    Kind.PHONE: limits.MAX_NEW_FIELD_PHONES,
}
_LATEST_DELIVERY = timedelta(days=28)
_MOST_SKETCHES_IN_COMPANY = 200
"""A larger request commits alone. It gains nothing from company, and would hold the others up."""
_RESERVED = (
    "the rest of today's storage for this key is kept for the scenarios and versions that the lab "
    "knows. Send fewer spans, or raise PACEGATE_FIELD_MB_PER_DAY"
)


class QuotaUsedUp(Exception):
    """The key may store nothing more today."""


class _KeyDay(NamedTuple):
    project_id: int
    key_id: int
    today: date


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
        is_large = len(sketches) > _MOST_SKETCHES_IN_COMPANY
        refused += _together.submit(_KeyDay(project_id, key_id, today), sketches, alone=is_large)
    return refused


@transaction.atomic
def _store(key_day: _KeyDay, requests: list[Sketches]) -> list[Counter[str]]:
    """Returns how many of each request's samples were not stored, by reason."""
    project_id = key_day.project_id
    lock_project(project_id)
    quota, _ = FieldQuota.objects.get_or_create(key_id=key_day.key_id, day=key_day.today)
    most_bytes = settings.FIELD_MB_PER_DAY * limits.MIB
    if quota.size_bytes >= most_bytes:
        raise QuotaUsedUp
    sketches: dict[SketchKey, LatencySketch] = defaultdict(LatencySketch)
    for request in requests:
        for key, sketch in request.items():
            sketches[key].merge(sketch)
    names = stored_names(project_id, sketches)
    reasons = _not_of_the_lab(project_id, sketches) if quota.size_bytes >= most_bytes / 2 else {}
    reasons |= _past_new_names(
        project_id, [it for it in sketches if it not in reasons], names, quota
    )
    kept = {key: sketch for key, sketch in sketches.items() if key not in reasons}
    quota.size_bytes += add_sketches(project_id, kept, names)
    quota.save(update_fields=["size_bytes", "new_names"])
    if any((Kind.VERSION, key.version) not in names for key in kept):
        wake(Task.LOOK_AT_FIELD)
    return [_refused(request, reasons) for request in requests]


_together = GroupCommit(_store)


def _refused(request: Sketches, reasons: Mapping[SketchKey, str]) -> Counter[str]:
    refused: Counter[str] = Counter()
    for key in request.keys() & reasons:
        refused[reasons[key]] += request[key].count
    return refused


def _not_of_the_lab(project_id: int, keys: Collection[SketchKey]) -> dict[SketchKey, str]:
    scenarios = known_to_lab(project_id, Kind.SCENARIO, {key.scenario for key in keys})
    versions = known_to_lab(project_id, Kind.VERSION, {key.version for key in keys})
    others = (key for key in keys if key.scenario not in scenarios or key.version not in versions)
    return dict.fromkeys(others, _RESERVED)


def _past_new_names(
    project_id: int,
    keys: Collection[SketchKey],
    stored: Mapping[KindAndName, StoredName],
    quota: FieldQuota,
) -> dict[SketchKey, str]:
    """Counts new names against the quota, and returns why some keys do not fit in it."""
    if not (new := {name for key in keys for name in key.names} - stored.keys()):
        return {}
    for kind in Kind:
        texts = [text for of, text in new if of == kind]
        new -= {(kind, text) for text in known_to_lab(project_id, kind, texts)}
    used, reasons = Counter(quota.new_names), {}
    for key in keys:
        own = new.intersection(key.names)
        wanted = Counter(kind for kind, _ in own)
        full = (it for it in wanted if used[it] + wanted[it] > _NEW_NAMES_A_DAY[Kind(it)])
        if over := min(full, default=None):
            most = _NEW_NAMES_A_DAY[Kind(over)]
            reasons[key] = f"this key has added {most:,} new {over}s today, the limit"
        else:
            used += wanted
            new -= own
    quota.new_names = dict(used)
    return reasons
