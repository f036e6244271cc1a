"""Writes a backup while the server runs."""

import gzip
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.migrations.loader import MigrationLoader

from analysis.errors import BadInput
from lab.backups.archive import FORMAT, MANIFEST, MISSING, SECRET_KEY, Backup, Manifest, open_writer
from lab.backups.needed import describe_missing, needed_files
from lab.backups.tables import MigrationKey, Table, dump_table, tables_after
from scheduler.database_errors import cause_of
from scheduler.models import ProcessHeartbeat
from scheduler.storage import DamagedObject
from scheduler.storage.files import check_storage, open_stored, stored_hashes
from scheduler.tasks.heartbeats import another_secret_was_last_used


def save_backup(target: Path, now: datetime, warn: Callable[[str], None]) -> Backup:
    """Writes a backup that only its owner can read, and gives it its name once it is complete.

    `warn` hears of each way in which it cannot bring the whole lab back.
    """
    if target.exists():
        raise BadInput(f"{target} already exists. Choose another name, or remove it first.")
    check_storage()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
            draft = Path(scratch, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                backup = _write(target, file, Path(scratch), now, warn)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise BadInput(
            f"Cannot write {target}: {error.strerror} ({error.filename or target.parent}). "
            "Check the folder, its permissions and its free space."
        ) from error
    except DatabaseError as error:
        raise BadInput(
            f"Cannot read the database: {cause_of(error)}. Check DATABASE_URL and PACEGATE_HOME."
        ) from error
    return backup


def _write(
    target: Path, file: IO[bytes], scratch: Path, now: datetime, warn: Callable[[str], None]
) -> Backup:
    with snapshot():
        migrations = _applied_migrations()
        tables = tables_after(migrations)
        if ProcessHeartbeat._meta.db_table in tables:
            _check_secret_key()
        rows = {name: _dump(table, scratch / name) for name, table in tables.items()}
        unsaved = set(needed_files(tables))
    manifest = Manifest(
        format=FORMAT, release=version("pacegate"), created_at=now, migrations=migrations, rows=rows
    )
    files, damaged = 0, set()
    with open_writer(file) as add:
        add(MANIFEST, io.BytesIO(manifest.model_dump_json(indent=2).encode()))
        add(SECRET_KEY, io.BytesIO(settings.SECRET_KEY.encode()))
        for name in tables:
            with (scratch / name).open("rb") as dumped:
                add(f"tables/{name}.jsonl.gz", dumped)
        # A file is stored before any row names it, so a listing after the snapshot has them all.
        for sha256 in stored_hashes():
            try:
                content = open_stored(sha256)
            except DamagedObject:
                warn(f"The stored file {sha256} is damaged in the bucket. It was not saved.")
                continue
            if content:
                with content:
                    if add(f"files/{sha256}", content) != sha256:
                        damaged.add(sha256)
                        warn(f"The stored file {sha256} is damaged. It was saved as it is.")
                unsaved.discard(sha256)
                files += 1
        # One that retention has removed since the snapshot is no loss.
        missing = {it: kind for it, kind in needed_files(tables).items() if it in unsaved}
        for sha256 in missing:
            add(f"{MISSING}{sha256}", io.BytesIO())
    if missing:
        warn(
            f"{describe_missing(missing)} Run it with the server's PACEGATE_HOME and PACEGATE_S3_ "
            "settings. If the server has lost them, copy them back from an older backup, submit "
            "them again, or give them up with `pacegate storage forget`. --json lists them all."
        )
    return Backup(
        target, manifest, settings.SECRET_KEY, files, frozenset(missing), frozenset(damaged)
    )


@contextmanager
def snapshot() -> Iterator[None]:
    """Opens a read-only transaction that sees the database at one moment and blocks no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _applied_migrations() -> tuple[MigrationKey, ...]:
    loader = MigrationLoader(connection)
    applied = set(loader.applied_migrations)
    if not any(app == "scheduler" for app, _ in applied):
        raise BadInput(
            f"There is no lab in the database {connection.settings_dict['NAME']}. "
            "Run this with the server's PACEGATE_HOME and DATABASE_URL."
        )
    return tuple(sorted(applied & loader.graph.nodes.keys()))


def _check_secret_key() -> None:
    """Refuses a key other than the server's, with which a restore would lose the credentials."""
    if another_secret_was_last_used():
        raise BadInput(
            "The server last ran with another secret key, which a backup must have. Run this with "
            "its PACEGATE_SECRET_KEY and PACEGATE_HOME. If you have changed the key, start the "
            "server with the new one first."
        )


def _dump(table: Table, path: Path) -> int:
    with gzip.open(path, "wb", compresslevel=3) as out:
        return dump_table(table, out)
