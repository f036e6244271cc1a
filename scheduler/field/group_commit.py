"""Lets concurrent requests share a transaction, whose fixed cost is most of a small one's."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")

_LINGER_S = 0.005
"""How long a commit waits for more to join it, if the one before it had company."""


class GroupCommit(Generic[K, T, R]):
    """One thread at a time commits its item, and all others that are waiting with the same key."""

    def __init__(self, commit: Callable[[K, list[T]], Sequence[R]]) -> None:
        self._commit = commit
        self._waiting: dict[K, list[tuple[T, Future[R]]]] = {}
        self._joining, self._committing = threading.Lock(), threading.Lock()
        self._is_busy = False

    def submit(self, key: K, item: T) -> R:
        """Returns the item's result once it is committed, or raises what the commit raised."""
        outcome: Future[R] = Future()
        with self._joining:
            group = self._waiting.setdefault(key, [])
            group.append((item, outcome))
            is_first = len(group) == 1
        if is_first:
            with self._committing:
                if self._is_busy:
                    time.sleep(_LINGER_S)
                with self._joining:
                    del self._waiting[key]
                self._settle(key, group)
                self._is_busy = len(group) > 1 or bool(self._waiting)
        return outcome.result()

    def _settle(self, key: K, group: list[tuple[T, Future[R]]]) -> None:
        try:
            results = self._commit(key, [item for item, _ in group])
        except BaseException as error:
            for _, outcome in group:
                outcome.set_exception(error)
        else:
            for (_, outcome), result in zip(group, results, strict=True):
                outcome.set_result(result)
