"""Finds the methods whose time grew, each the deepest that explains its part of the growth."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from analysis.blame.call_stacks.profiles.activities import Activity
from analysis.blame.call_stacks.profiles.table import MAIN_THREAD, StackTable
from analysis.blame.causes import FALSE_SUSPECT_RATE, MIN_LEAD_RISE
from analysis.blame.significance import Rise, common_slowdown, rise
from analysis.stats.rows import Floats, ratio
from analysis.stats.yuen import trimmed_means

MIN_SHARE = 0.01
"""Of the main thread's busy time. Sampling cannot tell less from what differs between installs."""
MIN_MS = 1.0
MOST = 0.75
"""A frame explains a rise if this share of it is in that frame."""

_MAX_METHODS = 10
_CONFIRMATION_LEVEL = 0.05
_ALIKE = 0.6
"""A caller's other work grew alike if growth is this much of it, relative to the callee."""

K = TypeVar("K", bound=Hashable)
Rows = list[int]


class Method(NamedTuple):
    name: str
    """Empty for a thread's time outside any method that can be blamed."""
    thread: str
    """Empty for a method on any background thread, since pools pass work around."""


class Growth(NamedTuple):
    method: Method
    rows: Rows
    work_ms: float


class GrowthFinder:
    def __init__(self, table: StackTable) -> None:
        self._rows, self._after = table.rows, table.after_ms
        self._before = table.before_ms
        self._chains = [_methods(row.path[0], row.methods) for row in table.rows]
        main = [n for n, row in enumerate(table.rows) if row.path[0] == MAIN_THREAD]
        self.scenario = main or list(range(len(table.rows)))
        """The rows that stand for the scenario: those of the main thread, if it was sampled."""
        self._least_ms = max(MIN_MS, MIN_SHARE * self.usual_ms([self.scenario])[0][0])
        everything = range(len(table.rows))
        self._own = _grouped((self._chains[n][-1], n) for n in everything)
        self._within = _grouped(
            (it, n) for n in everything for it in dict.fromkeys(self._chains[n])
        )

    def usual_ms(self, groups: Sequence[Rows]) -> tuple[Floats, Floats]:
        """Returns each group's trimmed mean before, and after."""
        old, new = (trimmed_means(_sums(side, groups)).mean for side in (self._before, self._after))
        return old, new

    def drift(self) -> float:
        """Returns the share by which all methods ran slower alike."""
        old, new = self.usual_ms(list(self._own.values()))
        is_sizeable = old > self._least_ms / 2
        return common_slowdown(old[is_sizeable], new[is_sizeable])

    def excuse(self, drift: float) -> None:
        self._before = self._before * (1 + drift)

    def suspects(self) -> Iterator[Growth]:
        """Yields what rose by more than chance. No stack counts towards two methods."""
        # Waits vary far more than work does, so each activity is also tested alone.
        own = self._sizeable(
            (method, part)
            for method, rows in self._own.items()
            for part in (rows, *self._by_activity(rows).values())
        )
        spread = self._sizeable(it for it in self._within.items() if it[1] != self._own.get(it[0]))
        level = FALSE_SUSPECT_RATE / max(1, len(own) + len(spread))
        claimed: set[int] = set()
        for _ in range(_MAX_METHODS):
            if found := self._clearest(own, claimed, level):
                method, rows = self._with_other_activities(*found, claimed)
            elif found := self._clearest(spread, claimed, level):
                method, rows = self._descend(*found)
            else:
                return
            method, rows = self._ascend(method, rows, claimed)
            claimed.update(rows)
            rise_ms = float(self._rise([rows]).shift[0])
            work_ms = rise_ms - self._moved_ms(method, rows, claimed)
            if work_ms > max(self._least_ms, (1 - MOST) * rise_ms):
                yield Growth(method, rows, work_ms)

    def leads(self) -> Iterator[Growth]:
        """Yields the methods whose own time differs much, untested."""
        old, new = self.usual_ms(list(self._own.values()))
        for (method, rows), old_ms, new_ms in zip(self._own.items(), old, new, strict=True):
            if new_ms - old_ms > max(self._least_ms, MIN_LEAD_RISE * old_ms):
                yield Growth(method, rows, float(new_ms - old_ms))

    def main_activity(self, rows: Rows) -> tuple[Activity, Rows] | None:
        """Returns the activity that holds over half of the rows' rise, if any, and its rows."""
        parts = self._by_activity(rows)
        shifts = self._rise(list(parts.values())).shift
        largest = list(parts.items())[int(shifts.argmax())]
        return largest if shifts.max() > shifts.clip(0).sum() / 2 else None

    def _rise(self, groups: Sequence[Rows]) -> Rise:
        return rise(_sums(self._before, groups), _sums(self._after, groups))

    def _by_activity(self, rows: Rows) -> dict[Activity, Rows]:
        return _grouped((self._rows[n].activity, n) for n in rows)

    def _sizeable(self, groups: Iterable[tuple[Method, Rows]]) -> list[tuple[Method, Rows]]:
        """Returns the groups that could be named, once each. The rest would only cost power."""
        distinct = {(method, tuple(rows)): rows for method, rows in groups}
        is_long = np.maximum(*self.usual_ms(list(distinct.values()))) > self._least_ms
        return [
            (method, rows)
            for ((method, _), rows), keep in zip(distinct.items(), is_long, strict=True)
            if keep
        ]

    def _clearest(
        self, candidates: list[tuple[Method, Rows]], claimed: set[int], level: float
    ) -> tuple[Method, Rows] | None:
        left = [[n for n in rows if n not in claimed] for _, rows in candidates]
        found = self._rise(left)
        is_clear = (found.p_value <= level) & (found.shift > self._least_ms)
        if not is_clear.any():
            return None
        best = int(np.where(is_clear, ratio(found.shift, found.error), -1).argmax())
        return candidates[best][0], left[best]

    def _with_other_activities(
        self, method: Method, rows: Rows, claimed: set[int]
    ) -> tuple[Method, Rows]:
        """Adds to a method's rows those of its other activities that rose too."""
        taken = claimed.union(rows)
        others = list(self._by_activity([n for n in self._own[method] if n not in taken]).values())
        has_risen = self._rise(others).p_value <= _CONFIRMATION_LEVEL
        risen = (part for part, keep in zip(others, has_risen, strict=True) if keep)
        return method, [n for part in (rows, *risen) for n in part]

    def _descend(self, method: Method, rows: Rows) -> tuple[Method, Rows]:
        """Follows a rise down the callees for as long as one of them holds most of it."""
        least_ms, passed = MOST * self._rise([rows]).shift[0], {method}
        while callees := _grouped(
            (callee, n)
            for n in rows
            for callee in set(self._chains[n][self._chains[n].index(method) :]) - passed
        ):
            ordered = sorted(callees.items())
            shifts = self._rise([part for _, part in ordered]).shift
            if shifts.max() < least_ms:
                break
            method, rows = ordered[int(shifts.argmax())]
            passed.add(method)
        return method, rows

    def _ascend(self, method: Method, rows: Rows, claimed: set[int]) -> tuple[Method, Rows]:
        """Moves up to a caller whose other work grew alike, as when it is new or called more."""
        for caller in reversed(self._chain_to(method, rows)):
            taken = claimed.union(rows)
            rest = [n for n in self._within[caller] if n not in taken]
            found, (_, new) = self._rise([rows, rest]), self.usual_ms([rows, rest])
            is_more = found.shift[1] * MOST > found.shift[0] * (1 - MOST)
            is_alike = found.shift[1] * new[0] >= _ALIKE * found.shift[0] * new[1]
            if is_alike and found.p_value[1] <= FALSE_SUSPECT_RATE:
                if is_more or caller == method:
                    method, rows = caller, [n for n in self._within[caller] if n not in claimed]
            elif new[1] > self._least_ms:
                break
        return method, rows

    def _moved_ms(self, method: Method, rows: Rows, claimed: set[int]) -> float:
        """Returns what clearly fell beside a rise, as when code is renamed, inlined or split."""
        *callers, _ = self._chain_to(method, rows)
        nearby = self._within[callers[-1]] if callers else self._within[method] + self._gone(method)
        parts = _grouped(
            ((self._chains[n][-1], self._rows[n].activity), n)
            for n in dict.fromkeys(nearby)
            if n not in claimed
        )
        groups = list(parts.values())
        fall = rise(_sums(self._after, groups), _sums(self._before, groups))
        return float(fall.shift[fall.p_value <= FALSE_SUSPECT_RATE].sum())

    def _gone(self, like: Method) -> Rows:
        """Returns the rows of the methods that after lacks, on the same kind of thread.

        Many a single stack is on one side only, by chance, so this goes by whole methods.
        """
        alike = (rows for it, rows in self._own.items() if it.thread == like.thread)
        return [n for rows in alike if not self._after[rows].any() for n in rows]

    def _chain_to(self, method: Method, rows: Rows) -> tuple[Method, ...]:
        """Returns the app's methods on the way to one, along which it grew the most."""
        ways = _grouped((self._chains[n][: self._chains[n].index(method) + 1], n) for n in rows)
        return list(ways)[int(self._rise(list(ways.values())).shift.argmax())]


def _methods(thread: str, names: Sequence[str]) -> tuple[Method, ...]:
    where = thread if thread == MAIN_THREAD else ""
    return tuple(Method(name, where) for name in names) or (Method("", thread),)


def _grouped(pairs: Iterable[tuple[K, int]]) -> dict[K, Rows]:
    groups: dict[K, Rows] = defaultdict(list)
    for key, row in pairs:
        groups[key].append(row)
    return dict(groups)


def _sums(times_ms: Floats, groups: Sequence[Rows]) -> Floats:
    sums = [times_ms[rows].sum(axis=0) for rows in groups]
    return np.array(sums).reshape(len(groups), times_ms.shape[1])
