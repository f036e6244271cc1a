"""Keeps builds and artefacts under their SHA-256: in a folder or, if one is set, in a bucket.

The folder is always read first, so a lab that turns S3 on still has what it stored before.
"""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from django.conf import settings
from django.utils import timezone

from scheduler.models.builds import Build, StoredFile
from scheduler.storage import DamagedObject
from scheduler.storage.cache import Cache
from scheduler.storage.folder import DiskStore, remove_abandoned

if TYPE_CHECKING:
    from scheduler.storage.bucket import Bucket


def stored_path(sha256: str) -> Path:
    """Returns a path to read now. It may download, so ask `is_stored` whether there is one."""
    path = _folder().path(sha256)
    if path.exists() or not (bucket := _bucket()):
        return path
    return _cache().fetch(bucket, sha256)


def open_stored(sha256: str) -> IO[bytes] | None:
    try:
        return stored_path(sha256).open("rb")
    except FileNotFoundError:
        return None


def stored_size(sha256: str) -> int | None:
    size_bytes = _folder().size_of(sha256)
    return _main_store().size_of(sha256) if size_bytes is None else size_bytes


def is_stored(sha256: str) -> bool:
    return stored_size(sha256) is not None


def is_intact(sha256: str) -> bool:
    """Whether it is stored and undamaged. It reads the whole file."""
    if _folder().size_of(sha256) is not None or not (bucket := _bucket()):
        return _folder().has_intact(sha256)
    try:
        return _cache().fetch(bucket, sha256).stat().st_size == bucket.size_of(sha256)
    except (DamagedObject, FileNotFoundError):
        return False


def stored_hashes() -> Iterator[str]:
    """Yields each file that this machine can reach, once."""
    local = set(_folder().hashes())
    yield from local
    if bucket := _bucket():
        yield from (sha256 for sha256 in bucket.hashes() if sha256 not in local)


def store_file(source: Path, sha256: str) -> None:
    hold_files([sha256])
    with source.open("rb") as content:
        write_file(content, sha256)
    StoredFile.objects.filter(pk=sha256).exclude(removed_at=None).update(removed_at=None)


def write_file(content: IO[bytes], sha256: str) -> None:
    """Writes the bytes over any damaged copy, with no word to the database."""
    if bucket := _bucket():
        bucket.put(content, sha256)  # To check the object would cost as much.
        _folder().remove_if_damaged(sha256)
    elif not _folder().has_intact(sha256):
        _folder().put(content, sha256)


def hold_files(hashes: Iterable[str]) -> None:
    """Keeps retention off them for its whole period. Call it before you look whether they exist.

    If one is being removed at this moment, this waits until it is gone.
    """
    now = timezone.now()
    StoredFile.objects.bulk_create(
        # In one order, so that two callers cannot deadlock.
        [StoredFile(sha256=sha256, wanted_at=now) for sha256 in sorted(set(hashes))],
        update_conflicts=True,
        unique_fields=["sha256"],
        update_fields=["wanted_at"],
    )


def delete_file(sha256: str) -> None:
    for store in {_main_store(), _folder(), _cache().folder}:
        store.remove(sha256)


def mark_removed(sha256: str, now: datetime) -> None:
    """Records that a file is gone for good. An upload brings it back."""
    StoredFile.objects.update_or_create(sha256=sha256, defaults={"removed_at": now})
    Build.objects.filter(sha256=sha256).update(removed_at=now)
    Build.objects.filter(mapping=sha256).update(mapping="")


def why_absent(what: str, sha256: str) -> str:
    """Says why a file is not stored, or not intact."""
    removed = StoredFile.objects.filter(pk=sha256).values_list("removed_at", flat=True).first()
    if removed:
        return f"Retention removed {what} on {removed:%Y-%m-%d}."
    if is_stored(sha256):
        return f"The server's copy of {what} is damaged."
    return f"The server has lost {what}."


def check_storage() -> None:
    """Raises StorageUnavailable if a bucket is set and cannot be used."""
    _bucket()


def share_local_files(*, move: bool = False) -> int:
    """Copies to the bucket what was stored before it was set. Returns how many files there were."""
    folder, bucket = _folder(), _bucket()
    local = set(folder.hashes())
    if not (bucket and local):
        return 0
    removed = StoredFile.objects.exclude(removed_at=None).values_list("pk", flat=True)
    shared, kept = set(bucket.hashes()), local.difference(removed.iterator())
    for sha256 in kept:
        # A move deletes this copy, so it first replaces the bucket's, which may be damaged.
        is_due = sha256 not in shared or (move and folder.has_intact(sha256))
        if is_due and (content := open_stored(sha256)):
            with content:
                bucket.put(content, sha256)
    if move:
        for sha256 in local:
            if removed.filter(pk=sha256) or bucket.size_of(sha256) is not None:
                folder.remove(sha256)
    return len(local)


def tidy_disk(now: datetime) -> None:
    """Removes the uploads and drafts that killed processes left, and trims the cache."""
    uploads = Path(settings.FILE_UPLOAD_TEMP_DIR).glob("*")
    for scratch in (uploads, _folder().drafts(), _cache().folder.drafts()):
        remove_abandoned(scratch, now)
    _cache().trim()


def _main_store() -> "Bucket | DiskStore":
    return _bucket() or _folder()


def _folder() -> DiskStore:
    return DiskStore(settings.FILES_FOLDER)


def _cache() -> Cache:
    return Cache(DiskStore(settings.S3_CACHE_FOLDER), settings.S3_CACHE_MB * 2**20)


def _bucket() -> "Bucket | None":
    if not settings.S3_BUCKET:
        return None
    return _connect(os.getpid(), settings.S3_BUCKET, settings.S3_PREFIX, settings.S3_ENDPOINT)


@cache
def _connect(pid: int, name: str, prefix: str, endpoint: str) -> "Bucket":
    """Connects once for each process: a forked worker must not share its parent's connections."""
    from scheduler.storage.bucket import Bucket

    return Bucket(name, prefix, endpoint)
