"""The tree of call stacks that a flame graph draws, and the stack that stands for a suspect."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from analysis.blame.call_stacks.profiles.frames import short_name
from analysis.blame.call_stacks.profiles.growth import MOST, Growth, Rows
from analysis.blame.call_stacks.profiles.table import StackTable
from analysis.blame.call_stacks.stacks import Names, number
from analysis.blame.evidence import gather
from analysis.blame.findings import PathEvidence
from analysis.blame.timings import Timings
from analysis.traces.paths import CallPaths

MAX_PATHS = 250
"""Besides the suspects'. The time of the narrower ones stays in their callers."""


def path_of(table: StackTable, growth: Growth) -> Names:
    """Returns the stack along which a method grew the most, down to that method.

    Outside any method, it returns the deepest stack that holds most of the growth.
    """
    name, rows = growth.method.name, growth.rows
    if name:
        ways: dict[Names, Rows] = defaultdict(list)
        for row in rows:
            path = table.rows[row].path
            ways[path[: path.index(name, 1) + 1]].append(row)
        return max(ways, key=lambda way: _rise_ms(table, ways[way]))
    path, least_ms = table.rows[rows[0]].path[:1], MOST * _rise_ms(table, rows)
    while callees := _callees(table, path, rows):
        callee = max(callees, key=lambda it: _rise_ms(table, callees[it]))
        if _rise_ms(table, callees[callee]) < least_ms:
            break
        path, rows = callee, callees[callee]
    return path


def path_evidence(table: StackTable, needed: Iterable[Names]) -> tuple[PathEvidence, ...]:
    """Returns the widest stacks and the needed ones, depth first, with their callees' time."""
    shown = _widest(table, {path[: n + 1] for path in needed for n in range(len(path))})
    paths = CallPaths()
    numbers = [number(paths, path) for path in shown]
    sides = []
    for times_ms in (table.before_ms, table.after_ms):
        sides.append(side := Timings.zeros(len(shown), times_ms.shape[1]))
        side.calls[:] = 1
        side.total_ms[numbers] = [times_ms[rows].sum(axis=0) for rows in shown.values()]
    found = gather(paths, *sides).values()
    return tuple(it.model_copy(update={"title": short_name(it.path[-1])}) for it in found)


def _widest(table: StackTable, needed: set[Names]) -> dict[Names, Rows]:
    widths_ms = np.maximum(table.before_ms.mean(axis=1), table.after_ms.mean(axis=1))
    shown: dict[Names, Rows] = {}
    pending: list[tuple[bool, float, Names, Rows]] = []
    path: Names = ()
    rows = list(range(len(table.rows)))
    while True:
        for callee, part in _callees(table, path, rows).items():
            heapq.heappush(pending, (callee not in needed, -widths_ms[part].sum(), callee, part))
        if not pending or len(shown) == MAX_PATHS + len(needed):
            return shown
        _, _, path, rows = heapq.heappop(pending)
        shown[path] = rows


def _callees(table: StackTable, path: Names, rows: Rows) -> dict[Names, Rows]:
    callees: dict[str, Rows] = defaultdict(list)
    for row in rows:
        for name in table.rows[row].path[len(path) : len(path) + 1]:
            callees[name].append(row)
    return {(*path, name): part for name, part in callees.items()}


def _rise_ms(table: StackTable, rows: Rows) -> float:
    return float(table.after_ms[rows].sum(axis=0).mean() - table.before_ms[rows].sum(axis=0).mean())
