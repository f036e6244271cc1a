"""Durations by call stack, with no timeline: what a CSV file holds, and what traces reduce to."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from analysis.blame.evidence import all_names
from analysis.blame.timings import SCENARIO, Timings, parent_rows, time_sides
from analysis.stats.rows import Floats, Ints, means, ratio
from analysis.traces.identity import NO_RULES, SpanKey, TraceRules, identify
from analysis.traces.paths import NO_PATH, CallPaths
from analysis.traces.spans import Iteration, Span, SpanKind
from analysis.values import Value

Names: TypeAlias = tuple[str, ...]


class Stack(Value):
    path: Names
    durations_ms: tuple[float, ...]
    """Of one call. With `calls`, the mean in each iteration; without, one for each row."""
    calls: tuple[float, ...] = ()
    """In each iteration, if the iterations are known."""


def stacks_of(iterations: Sequence[Iteration], rules: TraceRules = NO_RULES) -> list[Stack]:
    """Reduces traces to stacks. Paths with the same names merge, since a table has only names."""
    paths = CallPaths(rules)
    [timings] = time_sides(paths, iterations)
    return as_stacks(paths, timings)


def as_stacks(paths: CallPaths, timings: Timings) -> list[Stack]:
    each_ms = np.nan_to_num(timings.per_call(timings.total_ms)).tolist()
    calls = np.nan_to_num(timings.when_run(timings.calls)).tolist()
    found = [
        Stack(path=names, durations_ms=each_ms[path], calls=calls[path])
        for path, names in enumerate(all_names(paths))
    ]
    return _merged([stack for stack in found if any(stack.calls)])


def renamed(stacks: Sequence[Stack], rename: Callable[[str], str]) -> list[Stack]:
    return _merged([s.model_copy(update={"path": tuple(map(rename, s.path))}) for s in stacks])


def normalised(stacks: Sequence[Stack], rules: TraceRules) -> list[Stack]:
    """Names the stacks as spans are named, and drops those that the rules exclude."""
    kept = [(stack, stable_names(stack.path, rules)) for stack in stacks]
    return _merged([stack.model_copy(update={"path": names}) for stack, names in kept if names])


def stable_names(path: Names, rules: TraceRules) -> Names:
    """Returns a path's normalised names, or none if the rules exclude it."""
    found = [identity for name in path if (identity := identify(Span(name), rules))]
    return tuple(identity.name for identity in found) if len(found) == len(path) else ()


def number(paths: CallPaths, names: Names) -> int:
    path = NO_PATH
    for name in names:
        path = paths.number(path, SpanKey("", name, SpanKind.INTERNAL, "", ""))
    return path


def time_stacks(paths: CallPaths, stacks: Sequence[Stack]) -> Timings:
    """Returns the timings of stacks whose calls are known, and whose paths are already numbered."""
    timings = Timings.zeros(len(paths.parents), max((len(s.calls) for s in stacks), default=1))
    is_listed = np.zeros(len(timings.calls), dtype=bool)
    for stack in stacks:
        path, size = number(paths, stack.path), len(stack.calls)
        is_listed[path] = True
        timings.calls[path] = timings.total_ms[path] = np.nan
        timings.calls[path, :size] = stack.calls
        timings.total_ms[path, :size] = np.multiply(stack.durations_ms, stack.calls)
    callees_ms, longest_ms = _fill_callers(timings, parent_rows(paths), is_listed.tolist())
    # Callees overlap as much as they must to fit into their caller, and no more.
    fit = np.fmin(1, ratio(means(timings.total_ms), means(callees_ms)))
    waited_ms = callees_ms * fit[:, None]
    return timings._replace(
        own_ms=timings.total_ms - waited_ms,
        overlap_ms=callees_ms - waited_ms,
        queue_ms=waited_ms - longest_ms,
        critical_ms=timings.total_ms,
    )


def _fill_callers(timings: Timings, parents: Ints, is_listed: list[bool]) -> tuple[Floats, Floats]:
    """Sums each path's callees. A caller with no rows is unfinished, and lasts as long as they."""
    callees_ms, longest_ms = np.zeros_like(timings.calls), np.zeros_like(timings.calls)
    has_rows = np.zeros(timings.calls.shape, dtype=bool)
    for path in (*reversed(range(len(parents) - 1)), SCENARIO):
        if not is_listed[path] and has_rows[path].any():
            timings.total_ms[path] = np.where(has_rows[path], callees_ms[path], np.nan)
            timings.calls[path] = timings.unfinished[path] = np.where(has_rows[path], 1, np.nan)
        if path != SCENARIO and np.nansum(timings.calls[path]):
            total_ms, parent = timings.total_ms[path], parents[path]
            filled_ms = np.nan_to_num(total_ms, nan=np.nanmean(total_ms))
            callees_ms[parent] += filled_ms
            longest_ms[parent] = np.maximum(longest_ms[parent], filled_ms)
            has_rows[parent] |= ~np.isnan(total_ms)
    return callees_ms, longest_ms


def _merged(stacks: Sequence[Stack]) -> list[Stack]:
    alike: dict[Names, list[Stack]] = defaultdict(list)
    for stack in stacks:
        alike[stack.path].append(stack)
    return [group[0] if len(group) == 1 else _joined(group) for group in alike.values()]


def _joined(group: list[Stack]) -> Stack:
    if not group[0].calls:
        pooled = tuple(ms for stack in group for ms in stack.durations_ms)
        return Stack(path=group[0].path, durations_ms=pooled)
    calls = np.sum([stack.calls for stack in group], axis=0)
    total_ms = np.sum([np.multiply(stack.durations_ms, stack.calls) for stack in group], axis=0)
    each_ms = np.nan_to_num(ratio(total_ms, calls))
    return Stack(path=group[0].path, durations_ms=each_ms.tolist(), calls=calls.tolist())
