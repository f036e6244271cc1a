"""Keeps a fault in one piece of background work from stopping the rest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.database_errors import is_passing

logger = logging.getLogger(__name__)


@contextmanager
def contained(what: str) -> Iterator[None]:
    """Not for use within a transaction. Without a database, the rest would fail too."""
    try:
        yield
    except Exception as error:
        if is_passing(error):
            raise
        logger.exception("Could not %s", what)
