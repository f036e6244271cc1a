"""`pytest --ds tests.on_postgresql` runs any test on PostgreSQL, one server for all workers."""

import atexit
import os
from contextlib import ExitStack

from django.db.backends.signals import connection_created

from lab.server.environment import postgresql_database
from tests.services import private_postgresql
from tests.settings import *  # noqa: F403
from tests.settings import DATABASES

if "PYTEST_XDIST_WORKER" not in os.environ:
    _until_exit = ExitStack()
    atexit.register(_until_exit.close)
    os.environ["PACEGATE_TEST_SERVER"] = _until_exit.enter_context(private_postgresql()).url

POSTGRESQL_URL = os.environ["PACEGATE_TEST_SERVER"]
DATABASES["default"] = postgresql_database(POSTGRESQL_URL)


def _delete_rows(style, tables, **_):
    return [";".join(f'DELETE FROM "{table}"' for table in tables)]


def _reset_quickly(connection, **_):
    """Django empties the tables after each test with TRUNCATE, which makes each file anew."""
    connection.ops.sql_flush = _delete_rows


connection_created.connect(_reset_quickly)
