"""The product's settings, with a scratch home so that no test touches a developer's own lab."""

import atexit
import os
import shutil
import tempfile

_OF_A_LAB = ("DATABASE_URL", "REDIS_URL", "CELERY_", "PACEGATE_")
_FOR_TESTS = ("PACEGATE_CORPUS", "PACEGATE_REQUIRE_", "PACEGATE_TEST_")
for _name in list(os.environ):
    if _name.startswith(_OF_A_LAB) and not _name.startswith(_FOR_TESTS):
        del os.environ[_name]
os.environ["PACEGATE_HOME"] = tempfile.mkdtemp(prefix="pacegate-tests-")
atexit.register(shutil.rmtree, os.environ["PACEGATE_HOME"], ignore_errors=True)

from lab.settings import *  # noqa: E402, F403
from lab.settings import DATABASES, HOME  # noqa: E402

# On disk, as in production: a database in memory locks differently between threads.
DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
POSTGRESQL_URL = None
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
