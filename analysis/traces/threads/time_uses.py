"""Says what a main thread's states mean for its app, and shares them out among its spans."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from analysis.stats.rows import Ints
from analysis.traces.spans import NS_PER_MS, Span
from analysis.traces.threads.activities import ThreadActivity, TimeUse
from analysis.traces.threads.states import StateTimeline, ThreadState
from analysis.traces.threads.system_trace import SystemTrace

_PLAIN = {
    ThreadState.ABSENT: TimeUse(ThreadActivity.NOT_STARTED),
    ThreadState.RUNNING: TimeUse(ThreadActivity.RUNNING),
    ThreadState.IO: TimeUse(ThreadActivity.IO),
    ThreadState.UNINTERRUPTIBLE: TimeUse(ThreadActivity.IO, is_unsure=True),
}
# Where a state and a runtime's span overlap, the earlier here tells more. A state wins a tie.
_PRECEDENCE = (
    ThreadActivity.CPU_WAIT,
    ThreadActivity.IO,
    ThreadActivity.LOCK,
    ThreadActivity.GC,
    ThreadActivity.BINDER,
    ThreadActivity.CLASS_LOADING,
    ThreadActivity.NOT_STARTED,
    ThreadActivity.RUNNING,
    ThreadActivity.SLEEPING,
)
_TOGETHER_NS = NS_PER_MS
"""A sleep that ends this near to a collection's end was ended by it."""


class UseTimeline(NamedTuple):
    """Intervals that cover all time, each with its place in `uses`."""

    at_ns: Ints
    places: Ints
    uses: Sequence[TimeUse | None]


class SpanStretch(NamedTuple):
    """From when a span is the innermost on its thread, until the next stretch."""

    at_ns: int
    span: Span | None
    use: TimeUse | None = None
    """What the runtime says that the thread does meanwhile."""


def main_thread_uses(
    found: StateTimeline,
    system: SystemTrace,
    own_pids: Container[int],
    collections: Sequence[tuple[int, Span]],
) -> UseTimeline:
    """`collections` are the process's garbage collections, in order, each with its thread."""

    def use(state: int, other: int) -> TimeUse | None:
        pid, thread = system.pid_of(other), system.thread_names.get(other, "") if other else ""
        if state == ThreadState.BINDER:
            return TimeUse(ThreadActivity.BINDER, system.process_name(other))
        if state == ThreadState.SLEEPING:
            return TimeUse(ThreadActivity.SLEEPING, thread if pid in own_pids else "")
        if state != ThreadState.RUNNABLE:
            return _PLAIN.get(ThreadState(state))
        if not other or pid in own_pids or (pid is None and not system.lists_threads):
            return TimeUse(ThreadActivity.CPU_WAIT, thread)
        return TimeUse(ThreadActivity.CPU_WAIT, system.process_name(pid or other), is_foreign=True)

    keys, places = np.unique(found.others * len(ThreadState) + found.states, return_inverse=True)
    uses = [use(key % len(ThreadState), key // len(ThreadState)) for key in keys.tolist()]
    places[_sleeps_for(collections, found)] = len(uses)
    return UseTimeline(found.at_ns, places, [*uses, TimeUse(ThreadActivity.GC)])


def awaited_uses(found: StateTimeline, tid: int, name: str) -> UseTimeline:
    """Returns when the main thread slept for this one, which woke it or draws its frames."""
    is_awaited = (found.states == ThreadState.SLEEPING) & (
        (found.others == tid) | (name == "RenderThread")
    )
    return UseTimeline(
        found.at_ns, is_awaited.astype(np.int64), [None, TimeUse(ThreadActivity.AWAITED)]
    )


def share_out(timeline: UseTimeline, stretches: Sequence[SpanStretch]) -> None:
    """Adds to each span's `uses`. The last stretch only ends the one before it."""
    begins_ns = np.maximum.accumulate(np.array([it.at_ns for it in stretches], np.int64))
    first, last = np.searchsorted(timeline.at_ns, begins_ns[[0, -1]])
    edges_ns = np.union1d(begins_ns, timeline.at_ns[first:last])
    stretch_places, interval_places = (
        np.searchsorted(times_ns, edges_ns[:-1], "right") - 1
        for times_ns in (begins_ns, timeline.at_ns)
    )
    keys, groups = np.unique(
        stretch_places * len(timeline.uses) + timeline.places[interval_places], return_inverse=True
    )
    for key, ns in zip(keys.tolist(), np.bincount(groups, np.diff(edges_ns)).tolist(), strict=True):
        _, span, said = stretches[key // len(timeline.uses)]
        use = timeline.uses[key % len(timeline.uses)]
        if said:
            use = min(use or said, said, key=lambda it: _PRECEDENCE.index(it.activity))
        if span and use:
            if span.uses is None:
                span.uses = {}
            span.uses[use] = span.uses.get(use, 0) + int(ns)


def _sleeps_for(collections: Sequence[tuple[int, Span]], found: StateTimeline) -> Ints:
    """Returns the sleeps that a collection ended. Most of one runs beside the app, unnoticed."""
    sleeps = np.flatnonzero(found.states[:-1] == ThreadState.SLEEPING)
    if not collections:
        return sleeps[:0]
    rows = [(tid, span.start_ns, span.end_ns) for tid, span in collections]
    tids, starts_ns, ends_ns = np.array(rows, np.int64).T
    slept_ns, woken_ns = found.at_ns[sleeps], found.at_ns[sleeps + 1]
    last = np.searchsorted(starts_ns, woken_ns, "right") - 1
    is_within = (last >= 0) & (slept_ns >= starts_ns[last] - _TOGETHER_NS)
    is_within &= (slept_ns < ends_ns[last]) & (woken_ns <= ends_ns[last] + _TOGETHER_NS)
    is_ended = (found.others[sleeps] == tids[last]) | (woken_ns >= ends_ns[last] - _TOGETHER_NS)
    return sleeps[np.flatnonzero(is_within & is_ended)]
