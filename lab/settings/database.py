"""SQLite, or the PostgreSQL of DATABASE_URL; and the Redis that carries work to workers."""

from lab.server import environment
from lab.settings.site import HOME

_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": HOME / environment.DATABASE_FILE,
    "CONN_MAX_AGE": 600,
    "OPTIONS": {
        "init_command": "PRAGMA journal_mode=WAL",
        # A deferred transaction that later writes fails at once when busy; this kind waits.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    },
}
_URL = environment.database_url()

DATABASES = {"default": environment.postgresql_database(_URL) if _URL else _SQLITE}
"""`DATABASE_URL`: A PostgreSQL database, version 14 or later, in place of SQLite. Options such as
`?sslmode=require` go to libpq. Migrations hold a session lock, so a pooler such as PgBouncer must
run in session mode.
"""
REDIS_URL = environment.redis_url()
"""`REDIS_URL`: Hands the background work to Celery workers. `rediss://` asks for TLS and checks the
certificate. For a private CA, add `?ssl_ca_certs=FILE`.
"""
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
