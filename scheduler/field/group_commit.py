"""Lets concurrent requests share a transaction, whose fixed cost is most of a small one's."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")

_LEAST_REST_S, _MOST_REST_S = 0.005, 0.2
_REST_PER_COMMIT = 0.5
"""Under load, each commit is followed by a rest, of this share of its time. More join the next one
meanwhile, and the queue gets a turn at SQLite's write lock, which has no line to wait in."""


class GroupCommit(Generic[K, T, R]):
    """One thread at a time commits its item, and all others that are waiting with the same key."""

    def __init__(self, commit: Callable[[K, list[T]], Sequence[R]]) -> None:
        self._commit = commit
        self._waiting: dict[Hashable, list[tuple[T, Future[R]]]] = {}
        self._joining, self._committing = threading.Lock(), threading.Lock()
        self._rests_until_s = 0.0

    def submit(self, key: K, item: T, *, alone: bool = False) -> R:
        """Returns the item's result once it is committed, or raises what the commit raised."""
        outcome: Future[R] = Future()
        place = outcome if alone else key
        with self._joining:
            group = self._waiting.setdefault(place, [])
            group.append((item, outcome))
            is_first = len(group) == 1
        if is_first:
            with self._committing:
                time.sleep(max(self._rests_until_s - time.monotonic(), 0))
                with self._joining:
                    del self._waiting[place]
                began_s = time.monotonic()
                self._settle(key, group)
                if len(group) > 1 or self._waiting:
                    ended_s = time.monotonic()
                    rest_s = max((ended_s - began_s) * _REST_PER_COMMIT, _LEAST_REST_S)
                    self._rests_until_s = ended_s + min(rest_s, _MOST_REST_S)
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
