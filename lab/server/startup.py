"""Starts Django for a command, with a database that is up to date."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from filelock import FileLock

from analysis.errors import BadInput
from lab.cli.terminal import print_warning
from lab.server import environment
from scheduler.database_errors import cause_of

_OWN_APPS = ("analysis", "devices", "scheduler", "web", "metrics")
_MIGRATION_LOCK = int.from_bytes(b"pacegate")


def start_django(*, migrate: bool = True) -> None:
    """Sets Django up and migrates. Call it before importing anything that imports a model."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "lab.settings"
    django.setup()
    with _using_database(), _alone():
        if needs_migrating() and migrate:
            call_command("migrate", interactive=False, verbosity=0)


def start_django_for_celery() -> None:
    if not environment.redis_url():
        raise BadInput(
            "REDIS_URL is not set, so `pacegate serve` does the background work itself. "
            "To hand it to workers, set REDIS_URL here and for the server."
        )
    start_django()
    check_what_is_shared()


def needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    for app, name in sorted(loader.applied_migrations.keys() - loader.disk_migrations.keys()):
        if app in _OWN_APPS:
            raise BadInput(
                f"A newer Pacegate has changed this database (migration {app}.{name}). "
                "Upgrade Pacegate here, or restore a backup from before the upgrade."
            )
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))


def check_what_is_shared() -> None:
    """Checks that this process has the same files and secret as every server and worker."""
    from scheduler.storage.files import check_storage
    from scheduler.tasks.heartbeats import another_secret_is_in_use

    check_storage()
    if another_secret_is_in_use(timezone.now()):
        print_warning(
            "Another server or worker on this database has a different secret, so sign-ins and "
            "stored credentials will fail. Give all of them the same PACEGATE_SECRET_KEY."
        )


@contextmanager
def _using_database() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        fix = (
            "Check DATABASE_URL, and that PostgreSQL is running."
            if connection.vendor == "postgresql"
            else "Check its permissions and the free space, or set PACEGATE_HOME to another folder."
        )
        name = connection.settings_dict["NAME"]
        raise BadInput(f"Cannot use the database {name}: {cause_of(error)}. {fix}") from error


@contextmanager
def _alone() -> Iterator[None]:
    """Servers, workers and `token create` are often started together."""
    if connection.vendor != "postgresql":
        with FileLock(settings.HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
    try:
        yield
    finally:
        connection.close()  # The lock ends with its session.
