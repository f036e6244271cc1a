"""Which database errors pass by themselves, and which a value causes."""

from django.db import DatabaseError, DataError, InterfaceError, OperationalError

_PROGRAM_LIMIT_EXCEEDED = "54000"


def is_transient(error: Exception) -> bool:
    """Whether the database is away or busy, or met a deadlock."""
    # psycopg2 raises the bare class for a connection that breaks in the middle of a reply.
    broke_off = type(error) is DatabaseError and error.__cause__ is not None
    away = broke_off or isinstance(error, OperationalError | InterfaceError)
    return away and not is_unstorable(error)


def is_unstorable(error: Exception) -> bool:
    """Whether a value has a NUL, or is too large for its column or for an index."""
    if isinstance(error, ValueError):
        return "NUL (0x00)" in str(error)  # psycopg2 refuses it before the database sees it.
    code = getattr(error.__cause__, "pgcode", None)
    return isinstance(error, DataError) or code == _PROGRAM_LIMIT_EXCEEDED


def cause_of(error: Exception) -> str:
    """Returns the message's first line, since PostgreSQL's later ones quote the data."""
    return str(error).strip().partition("\n")[0].rstrip(".")
