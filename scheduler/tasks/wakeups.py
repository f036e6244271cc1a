"""Says that background work has come due, so that it need not wait for its next turn."""

from enum import StrEnum
from functools import partial

from django.db import transaction
from django.dispatch import Signal


class Chore(StrEnum):
    """Each reads what is due from the database, so a call that is lost or repeated is harmless."""

    SWEEP = "sweep"
    EXPLAIN = "explain"
    DELIVER = "deliver"
    REVIEW_HEALTH = "review_health"
    APPLY_RETENTION = "apply_retention"


woken = Signal()
"""Sent with a `Chore` as its sender."""


def wake(chore: Chore) -> None:
    transaction.on_commit(partial(woken.send, chore), robust=True)
