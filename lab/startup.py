"""Starts Django for a command, with a database that is up to date."""

import os

import django
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from analysis.errors import BadInput


def start_django() -> None:
    """Call this before importing anything that imports a model."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "lab.settings"
    django.setup()
    try:
        # `serve` and `token create` are often started together.
        with FileLock(settings.HOME / "migrate.lock"):
            _migrate()
    except DatabaseError as error:
        raise BadInput(
            f"Cannot use the database {connection.settings_dict['NAME']}: {error}. "
            "Check its permissions and the free space, or set PACEGATE_HOME to another folder."
        ) from error


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", interactive=False, verbosity=0)
