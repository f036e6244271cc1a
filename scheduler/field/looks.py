"""The hourly look: compares each rollout that has new samples, and alerts. It gates nothing."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction

from analysis.field.comparison import compare_field
from analysis.field.sentences import field_headline
from analysis.history.ingest import lock_project
from scheduler.field.alerts import update_field_alerts
from scheduler.field.lab_results import lab_thresholds_pct
from scheduler.field.names import Kind, known_to_lab
from scheduler.field.sides import sides_of
from scheduler.field.version_names import fill_version_names
from scheduler.field.watchlist import baseline_of, watched
from scheduler.models import FieldAlert, FieldName, Rollout
from scheduler.outbox.triggers import announce_field_alerts
from scheduler.tasks.isolation import log_and_continue

_EVERY = timedelta(hours=1)
_FAST_GROWTH = 1.25
"""A rollout that has grown this much does not wait for its hour."""
_LARGE, _LEAST_GROWTH, _AT_LEAST_EVERY = 100_000, 1.01, timedelta(days=1)
"""A look rereads everything. So a large rollout waits, up to a day, until it could tell more."""


def look_at_field(now: datetime) -> None:
    """Looks at each rollout that is due. Safe in several processes at once."""
    versions = FieldName.objects.filter(kind=Kind.VERSION)
    for project_id in versions.values_list("project", flat=True).distinct():
        look_at_project(project_id, now)


def look_at_project(project_id: int, now: datetime) -> None:
    with log_and_continue("read the version names of older builds"):
        fill_version_names(project_id)
    for subject, baseline in list(_due(project_id, now)):
        with log_and_continue(f"look at {subject}"):
            _look_at(subject, baseline, now)


def _due(project_id: int, now: datetime) -> Iterator[tuple[FieldName, FieldName | None]]:
    """Yields each watched version or flag that needs a look, with its baseline."""
    rollouts = Rollout.objects.filter(project=project_id).defer("comparison_json", "levels_json")
    looked = {it.subject_id: it for it in rollouts}
    alerted = set(FieldAlert.objects.filter(project=project_id).values_list("rollout", flat=True))
    for kind in (Kind.VERSION, Kind.FLAG):
        names = FieldName.objects.filter(project=project_id, kind=kind).in_bulk()
        every = list(names.values())
        known = known_to_lab(project_id, kind, [it.name for it in every])
        for subject in watched(every, known):
            last = looked.get(subject.pk)
            baseline = baseline_of(subject, every, known) if kind == Kind.VERSION else None
            if last and last.pk in alerted:
                # Against a baseline that is just as slow, its alerts would seem to recover.
                baseline = names.get(last.baseline_id)
                if kind == Kind.VERSION and baseline is None:
                    continue
            if last is None or _is_stale(last, subject, baseline, now):
                yield subject, baseline


def _is_stale(last: Rollout, subject: FieldName, baseline: FieldName | None, now: datetime) -> bool:
    if last.baseline_id != (baseline.pk if baseline else None):
        return True
    if subject.samples >= last.samples * _FAST_GROWTH:
        return True
    baseline_grew = baseline is not None and baseline.last_day >= last.looked_at.date()
    has_settled = _LARGE <= subject.samples < last.samples * _LEAST_GROWTH
    wait = _AT_LEAST_EVERY if has_settled else _EVERY
    return now - last.looked_at >= wait and (baseline_grew or subject.samples > last.samples)


def _look_at(subject: FieldName, baseline: FieldName | None, now: datetime) -> None:
    project_id = subject.project_id
    before, after = sides_of(subject, baseline)
    thresholds_pct = lab_thresholds_pct(project_id)
    comparison = compare_field(before, after, scenario_thresholds_pct=thresholds_pct)
    is_compared = bool(baseline) or subject.kind == Kind.FLAG
    found = {
        "project_id": project_id,
        "baseline": baseline,
        "looked_at": now,
        "samples": subject.samples,
        "verdict": comparison.verdict if is_compared else "",
        "sentence": field_headline(comparison) if is_compared else "",
        "comparison_json": comparison.model_dump(mode="json") if is_compared else None,
        "levels_json": [level.model_dump(mode="json") for level in after.levels.values()],
    }
    with transaction.atomic():
        lock_project(project_id)
        if not Rollout.objects.filter(subject=subject, looked_at__gt=now).exists():
            rollout, _ = Rollout.objects.update_or_create(subject=subject, defaults=found)
            announce_field_alerts(update_field_alerts(rollout, thresholds_pct, now))
