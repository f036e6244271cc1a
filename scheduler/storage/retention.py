"""Removes old files and leftovers. Samples, verdicts and the record of each build always stay."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q, QuerySet

from devices.inventory.health_samples import prune_health_samples, samples_before
from scheduler.field.retention import prune_field
from scheduler.models import Build, Job, NightlySuite
from scheduler.models.builds import StoredFile
from scheduler.storage.files import delete_file, mark_removed, share_local_files, tidy_disk
from scheduler.storage.needed_files import artefacts_of, builds_of, needed_builds, unfinished_jobs

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class ExpiredFile:
    sha256: str
    kind: Literal["build", "artefact"]
    wanted_at: datetime | None
    """As it was when the file was judged. Any other value means that someone wants it again."""


def apply_retention(now: datetime) -> None:
    remove_leftovers(now)
    for file in expired_files(now):
        remove_file(file, now)
    share_local_files()


def remove_leftovers(now: datetime) -> None:
    tidy_disk(now)
    Session.objects.filter(expire_date__lt=now).delete()
    prune_health_samples(_cutoff(now, settings.KEEP_HEALTH_DAYS))
    prune_field(now.date())


def expired_health_samples(now: datetime) -> int:
    return samples_before(_cutoff(now, settings.KEEP_HEALTH_DAYS)).count()


def expired_files(now: datetime) -> list[ExpiredFile]:
    """Lists only files that this database knows, so a lab on the wrong one loses none."""
    if not (settings.KEEP_BUILDS_DAYS or settings.KEEP_ARTEFACTS_DAYS):
        return []
    # Read first: whoever wants a file from here on changes its row, and so keeps it.
    rows = StoredFile.objects.values_list("sha256", "wanted_at", "removed_at")
    records = {sha256: times for sha256, *times in rows.iterator()}
    builds = set(Build.objects.values_list("sha256", flat=True))
    artefacts = artefacts_of(Job.objects.all()) | {it for _, it in _mappings()}
    artefacts |= records.keys() - builds  # Such as the evidence of a result that came too late.

    builds_since = _cutoff(now, settings.KEEP_BUILDS_DAYS)
    artefacts_since = _cutoff(now, settings.KEEP_ARTEFACTS_DAYS)
    young = Build.objects.filter(created_at__gt=builds_since).values_list("sha256", flat=True)
    kept = {*young, *builds_of(_jobs_since(builds_since)), *needed_builds(now)}
    kept |= builds & _wanted_since(builds_since)
    kept |= artefacts_of(_jobs_since(artefacts_since)) | artefacts_of(unfinished_jobs())
    kept |= set(NightlySuite.objects.values_list("mocks", flat=True))
    kept |= artefacts & _wanted_since(artefacts_since)
    kept |= {it for build, it in _mappings() if build in kept or not settings.KEEP_ARTEFACTS_DAYS}

    expired = []
    for sha256 in sorted((builds | artefacts) - kept):
        wanted_at, removed_at = records.get(sha256, (None, None))
        if removed_at is None:
            kind: Literal["build", "artefact"] = "build" if sha256 in builds else "artefact"
            expired.append(ExpiredFile(sha256, kind, wanted_at))
    return expired


@transaction.atomic
def remove_file(file: ExpiredFile, now: datetime) -> bool:
    """Removes a file under its row's lock. Returns False if it was wanted meanwhile."""
    StoredFile.objects.bulk_create([StoredFile(sha256=file.sha256)], ignore_conflicts=True)
    as_judged = StoredFile.objects.filter(pk=file.sha256, wanted_at=file.wanted_at, removed_at=None)
    if not as_judged.update(removed_at=now):
        return False
    mark_removed(file.sha256, now)
    delete_file(file.sha256)
    return True


def _cutoff(now: datetime, days: int) -> datetime:
    return now - timedelta(days=days) if 0 < days < (now - _EPOCH).days else _EPOCH


def _jobs_since(since: datetime) -> QuerySet[Job]:
    return Job.objects.filter(Q(created_at__gt=since) | Q(ended_at__gt=since))


def _wanted_since(since: datetime) -> set[str]:
    return set(StoredFile.objects.filter(wanted_at__gt=since).values_list("sha256", flat=True))


def _mappings() -> list[tuple[str, str]]:
    return list(Build.objects.exclude(mapping="").values_list("sha256", "mapping"))
