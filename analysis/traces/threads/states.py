"""Works out a thread's state at each moment, by the rules of Perfetto's trace processor."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from analysis.stats.rows import Ints
from analysis.traces.threads.system_trace import (
    EARLIEST_NS,
    EXITED,
    LATEST_NS,
    RUNNABLE,
    UNINTERRUPTIBLE,
    UNKNOWN_TID,
    CpuEvents,
    SystemTrace,
)

# Events of one instant, as text gives many with its microseconds, happen in this order.
_OUT, _WAKE, _IN, _OUT_AT_ONCE = range(4)


class ThreadState(IntEnum):
    UNKNOWN = 0
    ABSENT = 1
    RUNNING = 2
    RUNNABLE = 3
    SLEEPING = 4
    BINDER = 5
    IO = 6
    UNINTERRUPTIBLE = 7
    """With no word from the kernel on whether it waits for I/O."""


class StateTimeline(NamedTuple):
    """Intervals that cover all time. Each lasts until the next begins."""

    at_ns: Ints
    states: Ints
    others: Ints
    """The thread that had the CPU or that ended the sleep, or binder's server. 0 for none."""

    def during(self, start_ns: int, end_ns: int) -> dict[ThreadState, int]:
        """Returns the time in each state that occurs."""
        first = int(np.searchsorted(self.at_ns, start_ns, "right")) - 1
        last = max(first + 1, int(np.searchsorted(self.at_ns, end_ns)))
        lengths_ns = np.diff([start_ns, *self.at_ns[first + 1 : last].tolist(), end_ns])
        sums = np.bincount(self.states[first:last], lengths_ns)
        return {ThreadState(state): int(ns) for state, ns in enumerate(sums) if ns}


class _SortedCpu:
    """One CPU's events, with its switches in order of time."""

    def __init__(self, events: CpuEvents) -> None:
        columns = events.switch_ns, events.prev_tids, events.prev_states, events.next_tids
        switches = [np.asarray(column) for column in columns]
        if (switches[0][1:] < switches[0][:-1]).any():
            order = np.argsort(switches[0], kind="stable")
            switches = [column[order] for column in switches]
        self.at_ns, self._prev_tids, self._prev_states, self.tids = switches
        unknown = self._prev_tids[1:] == UNKNOWN_TID
        np.copyto(self._prev_tids[1:], self.tids[:-1], where=unknown)
        wakings = events.wake_ns, events.woken_tids, events.in_interrupt
        self._wake_ns, self._woken_tids, self._in_interrupt = map(np.asarray, wakings)

    def events_of(self, tid: int) -> Iterator[tuple[int, Ints, Ints]]:
        """Yields each kind of event, with its times and its states or wakers."""
        outs, ins = np.flatnonzero(self._prev_tids == tid), np.flatnonzero(self.tids == tid)
        at_once = np.isin(outs - 1, ins) & (self.at_ns[outs - 1] == self.at_ns[outs])
        for kind, places in ((_OUT, outs[~at_once]), (_OUT_AT_ONCE, outs[at_once])):
            yield kind, self.at_ns[places], self._prev_states[places]
        yield _IN, self.at_ns[ins], np.zeros_like(ins)
        wakes = np.flatnonzero(self._woken_tids == tid)
        at_ns = self._wake_ns[wakes]
        yield _WAKE, at_ns, self.running_at(at_ns) * (self._in_interrupt[wakes] == 0)

    def running_at(self, at_ns: Ints) -> Ints:
        if not len(self.tids):
            return np.zeros_like(at_ns)
        places = np.searchsorted(self.at_ns, at_ns, "right") - 1
        return np.where(places < 0, 0, self.tids[places])


class Schedule:
    def __init__(self, system: SystemTrace) -> None:
        self._system = system
        self._cpus = [_SortedCpu(events) for events in system.cpus.values()]
        self._known: dict[int, StateTimeline] = {}

    def states_of(self, tid: int) -> StateTimeline:
        if tid not in self._known:
            self._known[tid] = self._without_gaps(self._states_of(tid))
        return self._known[tid]

    def _states_of(self, tid: int) -> StateTimeline:
        at_ns, kinds, values, cpus = self._events_of(tid)
        if not (kinds != _WAKE).any():
            return StateTimeline(*np.array([[EARLIEST_NS], [ThreadState.UNKNOWN], [0]]))
        is_asleep = (kinds == _OUT) & (values != RUNNABLE)
        # A thread that is awake already is not woken again.
        kept = (kinds != _WAKE) | np.append(True, is_asleep[:-1])
        at_ns, kinds, values, cpus = (column[kept] for column in (at_ns, kinds, values, cpus))
        states = np.select(
            [kinds == _IN, (kinds == _WAKE) | (values == RUNNABLE), values & EXITED > 0],
            [ThreadState.RUNNING, ThreadState.RUNNABLE, ThreadState.ABSENT],
            np.where(values & UNINTERRUPTIBLE, ThreadState.UNINTERRUPTIBLE, ThreadState.SLEEPING),
        )
        first = ThreadState.RUNNING if kinds[0] == _OUT else ThreadState.SLEEPING
        if self._system.births_ns.get(tid, LATEST_NS) <= at_ns[0]:
            first = ThreadState.ABSENT
        # A preempted thread queues where it ran. One that is woken queues where it will run.
        queues = np.where(kinds == _OUT, cpus, np.append(cpus[1:], -1))
        wakers = np.append(values * (kinds == _WAKE), 0)
        found = StateTimeline(np.append(EARLIEST_NS, at_ns), np.append(first, states), wakers)
        self._add_blocked_reasons(found, tid)
        self._add_binder_calls(found, tid)
        return self._with_cpu_holders(found, np.append(-1, queues))

    def _events_of(self, tid: int) -> tuple[Ints, ...]:
        """Returns the times, kinds, states or wakers, and CPUs of a thread's events, in order."""
        parts = [np.empty((4, 0), np.int64)]
        for number, cpu in enumerate(self._cpus):
            for kind, at_ns, values in cpu.events_of(tid):
                parts.append(np.stack(np.broadcast_arrays(at_ns, kind, values, number)))
        if tid in self._system.births_ns:
            parts.append(np.array([[self._system.births_ns[tid]], [_WAKE], [0], [-1]]))
        events = np.concatenate(parts, axis=1)
        events = events[:, np.lexsort((events[1], events[0]))]
        events[1, events[1] == _OUT_AT_ONCE] = _OUT
        return tuple(events)

    def _add_blocked_reasons(self, found: StateTimeline, tid: int) -> None:
        """Applies `sched_blocked_reason`, which the kernel writes as it ends the sleep."""
        if not (reasons := self._system.blocked.get(tid)):
            return
        at_ns, is_io = np.array(reasons, np.int64).T
        asleep = np.flatnonzero(
            np.isin(found.states, (ThreadState.SLEEPING, ThreadState.UNINTERRUPTIBLE))
        )
        places = np.searchsorted(found.at_ns[asleep], at_ns, "right") - 1
        sleeps, is_io = asleep[places[places >= 0]], is_io[places >= 0]
        told = (found.states[sleeps] == ThreadState.UNINTERRUPTIBLE) | (sleeps == 0)
        found.states[sleeps[told]] = np.where(is_io[told], ThreadState.IO, ThreadState.SLEEPING)

    def _add_binder_calls(self, found: StateTimeline, tid: int) -> None:
        """Puts down to a call each sleep that begins before its reply."""
        if not (calls := self._system.calls.get(tid)):
            return
        called_ns, servers = np.array(sorted(calls), np.int64).T
        replies_ns = np.array([*sorted(self._system.replies.get(tid, ())), LATEST_NS])
        answered_ns = replies_ns[np.searchsorted(replies_ns[:-1], called_ns)]
        is_answered = answered_ns < np.append(called_ns[1:], LATEST_NS)
        sleeps = np.flatnonzero(found.states == ThreadState.SLEEPING)
        slept_ns = found.at_ns[sleeps]
        call = np.searchsorted(called_ns, slept_ns, "right") - 1
        # With no reply on record, only the sleep that follows the call is known to be for it.
        is_first = call != np.append(-1, call[:-1])
        is_for = (call >= 0) & np.where(is_answered[call], slept_ns <= answered_ns[call], is_first)
        found.states[sleeps[is_for]] = ThreadState.BINDER
        found.others[sleeps[is_for]] = servers[call[is_for]]

    def _with_cpu_holders(self, found: StateTimeline, queues: Ints) -> StateTimeline:
        """Splits each wait for a CPU among the threads that had that CPU."""
        is_waiting = found.states == ThreadState.RUNNABLE
        found.others[is_waiting] = 0
        parts = [np.stack(found)]
        for number, cpu in enumerate(self._cpus):
            waits = np.flatnonzero(is_waiting[:-1] & (queues[:-1] == number))
            parts[0][2, waits] = cpu.running_at(found.at_ns[waits])
            first = np.searchsorted(cpu.at_ns, found.at_ns[waits], "right")
            counts = np.maximum(np.searchsorted(cpu.at_ns, found.at_ns[waits + 1]) - first, 0)
            within = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
            columns = cpu.at_ns[within], int(ThreadState.RUNNABLE), cpu.tids[within]
            parts.append(np.stack(np.broadcast_arrays(*columns)))
        joined = np.concatenate(parts, axis=1)
        return StateTimeline(*joined[:, np.argsort(joined[0], kind="stable")])

    def _without_gaps(self, found: StateTimeline) -> StateTimeline:
        """Makes the state unknown from each loss until the thread's next event after it."""
        if not self._system.gaps:
            return found
        starts_ns, ends_ns = np.array(sorted(self._system.gaps), np.int64).T
        lost_until_ns = np.append(EARLIEST_NS, np.maximum.accumulate(ends_ns))
        kept = found.at_ns >= lost_until_ns[np.searchsorted(starts_ns, found.at_ns, "right")]
        unknown = np.stack(np.broadcast_arrays(starts_ns, int(ThreadState.UNKNOWN), 0))
        joined = np.concatenate([np.stack(found)[:, kept], unknown], axis=1)
        return StateTimeline(*joined[:, np.argsort(joined[0], kind="stable")])
