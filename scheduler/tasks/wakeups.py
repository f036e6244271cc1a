"""Says that background work has come due, so that it need not wait for its next turn."""

from enum import StrEnum
from functools import partial

from django.db import transaction
from django.dispatch import Signal


class Task(StrEnum):
    """A kind of background work. Each reads what is due, so a lost or second call is harmless."""

    SWEEP = "sweep"
    EXPLAIN = "explain"
    DELIVER = "deliver"
    REVIEW_HEALTH = "review_health"
    APPLY_RETENTION = "apply_retention"
    LOOK_AT_FIELD = "look_at_field"


woken = Signal()
"""Sent with a `Task` as its sender."""


def wake(task: Task) -> None:
    transaction.on_commit(partial(woken.send, task), robust=True)
