"""Fills an empty lab from a backup of this release or an earlier one, on either database."""

import gzip
import os
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Q

from analysis.errors import BadInput
from analysis.models import Project
from devices.models import Host
from lab.backups.archive import FILE, TABLE, Backup, members
from lab.backups.needed import BUILDS, describe_missing, needed_files
from lab.backups.tables import load_table, tables_after
from scheduler.database_errors import cause_of
from scheduler.models import Build
from scheduler.storage.files import check_storage, stored_hashes, write_file
from web.accounts.users import ADMIN


def restore_backup(backup: Backup, now: datetime, warn: Callable[[str], None]) -> bool:
    """Restores a backup into an empty lab, and returns whether the lab has all its files again.

    Files go first and the database last, so a restore that is cut off can be run again.
    """
    _check_release(backup)
    _check_lab_is_empty()
    _check_secret_key(backup)
    check_storage()
    try:
        for name, content in members(backup.path):
            if (file := FILE.fullmatch(name)) and file[1] not in backup.damaged:
                write_file(content, file[1])
        # SQLite changes a schema only with its checks off, which must precede the transaction.
        with connection.constraint_checks_disabled(), transaction.atomic():
            _check_lab_is_empty()
            _replace_database(backup, warn)
            _write_secret_key(backup.secret_key)
    except (DatabaseError, OSError) as error:
        raise BadInput(
            f"Cannot restore {backup.path}: {cause_of(error)}. The database is as it was. "
            "Stop the server and its workers, check the free space, and run this again."
        ) from error
    call_command("migrate", interactive=False, verbosity=0)
    return _check_files(backup, now, warn)


def _check_release(backup: Backup) -> None:
    if not set(backup.manifest.migrations) <= MigrationLoader(None).graph.nodes.keys():
        raise BadInput(
            f"{backup.path} has tables that this release does not know. "
            f"Restore it with Pacegate {backup.manifest.release} or later."
        )


def _check_lab_is_empty() -> None:
    """Refuses a lab with data. The admin that `serve` makes does not count until it signs in."""
    people = User.objects.filter(~Q(username=ADMIN) | Q(last_login__isnull=False))
    if Project.objects.exists() or Host.objects.exists() or people.exists():
        raise BadInput(
            f"The lab in the database {connection.settings_dict['NAME']} has data, which a restore "
            "never overwrites. Set PACEGATE_HOME to a new folder, or DATABASE_URL to an empty "
            "database."
        )


def _check_secret_key(backup: Backup) -> None:
    configured = os.environ.get("PACEGATE_SECRET_KEY")
    if configured and configured != backup.secret_key:
        raise BadInput(
            "PACEGATE_SECRET_KEY is not the backup's key, which its sessions and stored secrets "
            f"need. Unset it, or set it to what `tar -xOf {backup.path} secret-key` prints."
        )


def _replace_database(backup: Backup, warn: Callable[[str], None]) -> None:
    _drop_tables()
    MigrationExecutor(connection).migrate(_latest_of_each_app(backup))
    tables = tables_after(backup.manifest.migrations)
    # A migration may have made rows, which the backup has too.
    _execute(connection.ops.sql_flush(no_style(), list(tables)))
    if connection.vendor == "postgresql":  # A migration that alters a key leaves it immediate.
        _execute(["SET CONSTRAINTS ALL DEFERRED"])
    for name, content in members(backup.path):
        if table := TABLE.fullmatch(name):
            with gzip.open(content) as lines:
                load_table(tables[table[1]], iter(lines), warn)
    connection.check_constraints()
    _execute(connection.ops.sequence_reset_sql(no_style(), list(tables.values())))


def _latest_of_each_app(backup: Backup) -> list[tuple[str, str | None]]:
    """Returns each app's last migration in the backup. An earlier target would undo later ones."""
    graph, applied = MigrationLoader(None).graph, set(backup.manifest.migrations)
    return [
        (app, name)
        for app, name in sorted(applied)
        if not any(
            it.key in applied and it.key[0] == app for it in graph.node_map[app, name].children
        )
    ]


def _drop_tables() -> None:
    """Drops Pacegate's tables, and no others that the database holds."""
    names = connection.introspection.django_table_names(only_existing=True)
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    _execute([f"DROP TABLE {connection.ops.quote_name(name)}{cascade}" for name in names])
    MigrationRecorder(connection).flush()


def _execute(statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def _write_secret_key(key: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=settings.HOME, delete=False) as draft:
        draft.write(key)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(settings.HOME / "secret-key")


def _check_files(backup: Backup, now: datetime, warn: Callable[[str], None]) -> bool:
    """Marks the absent builds, so that no job is queued on one."""
    missing = needed_files({model._meta.db_table: model for model in apps.get_models()})
    for sha256 in stored_hashes():
        missing.pop(sha256, None)
    for sha256 in (it for it, kind in missing.items() if kind == BUILDS):
        Build.objects.filter(sha256=sha256).update(removed_at=now)
    if missing:
        warn(
            f"{describe_missing(missing)} They were lost or damaged before {backup.path} was "
            "written. Builds are marked as removed. Submit them again, or use an older backup."
        )
    return not missing
