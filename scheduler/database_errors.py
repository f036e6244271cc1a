"""Which database errors pass by themselves."""

from django.db import DatabaseError, InterfaceError, OperationalError


def is_passing(error: Exception) -> bool:
    """A database that is away or busy, or a deadlock."""
    # psycopg2 raises the bare class for a connection that breaks in the middle of a reply.
    broke_off = type(error) is DatabaseError and error.__cause__ is not None
    return broke_off or isinstance(error, OperationalError | InterfaceError)


def cause_of(error: Exception) -> str:
    """The later lines of PostgreSQL's messages quote the data."""
    return str(error).strip().partition("\n")[0].rstrip(".")
