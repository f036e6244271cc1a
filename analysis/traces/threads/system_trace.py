"""What a system trace records beside its spans: threads, and the scheduler's and binder's events.

A long trace has millions of events, so they are kept in columns.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from analysis.traces.spans import Span

EARLIEST_NS, LATEST_NS = -(2**62), 2**62
UNKNOWN_TID = -1
# The low byte of sched_switch's prev_state. Kernels differ in the bit that marks a preemption,
# but all keep it above this byte, so a thread whose byte is zero is still runnable.
STATE_MASK = 0xFF
RUNNABLE, INTERRUPTIBLE, UNINTERRUPTIBLE, EXITED = 0x00, 0x01, 0x02, 0x30

_ONE_WAY = 0x01
_CLONE_THREAD = 0x10000


@dataclass
class CpuEvents:
    """One CPU's context switches and wake-ups, in any order."""

    switch_ns: "array[int]" = field(default_factory=lambda: array("q"))
    prev_tids: "array[int]" = field(default_factory=lambda: array("i"))
    """`compact_sched` leaves them out, since each is the thread of the switch before."""
    prev_states: bytearray = field(default_factory=bytearray)
    next_tids: "array[int]" = field(default_factory=lambda: array("i"))
    wake_ns: "array[int]" = field(default_factory=lambda: array("q"))
    woken_tids: "array[int]" = field(default_factory=lambda: array("i"))
    in_interrupt: bytearray = field(default_factory=bytearray)
    """Not zero where the thread on the CPU was merely interrupted, and so is not the waker."""

    def switch(self, at_ns: int, prev_tid: int, prev_state: int, next_tid: int) -> None:
        self.switch_ns.append(at_ns)
        self.prev_tids.append(prev_tid)
        self.prev_states.append(prev_state & STATE_MASK)
        self.next_tids.append(next_tid)

    def wake(self, at_ns: int, tid: int, *, in_interrupt: bool = False) -> None:
        self.wake_ns.append(at_ns)
        self.woken_tids.append(tid)
        self.in_interrupt.append(in_interrupt)


class BinderCall(NamedTuple):
    at_ns: int
    server_pid: int


class SpanOwner(NamedTuple):
    pid: int
    tid: int | None
    """None for an asynchronous span."""


@dataclass
class SystemTrace:
    cpus: dict[int, CpuEvents] = field(default_factory=lambda: defaultdict(CpuEvents))
    blocked: dict[int, list[tuple[int, bool]]] = field(default_factory=lambda: defaultdict(list))
    """By thread: when an uninterruptible sleep ended, and whether it was for I/O."""
    calls: dict[int, list[BinderCall]] = field(default_factory=lambda: defaultdict(list))
    replies: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By thread: when its binder calls were answered."""
    creators: dict[int, int] = field(default_factory=dict)
    """For each thread that began in the trace, the thread of its process that made it."""
    births_ns: dict[int, int] = field(default_factory=dict)
    pids: dict[int, int] = field(default_factory=dict)
    lists_threads: bool = False
    """Whether the recorder listed each process's threads."""
    thread_names: dict[int, str] = field(default_factory=dict)
    process_names: dict[int, str] = field(default_factory=dict)
    gaps: list[tuple[int, int]] = field(default_factory=list)
    """The times in which events are missing."""
    owners: "dict[Span, SpanOwner]" = field(default_factory=dict)
    """Of each root."""
    launches: "list[Span]" = field(default_factory=list)
    """system_server's spans for the starts of activities."""
    launch_results: list[str] = field(default_factory=list)

    @property
    def has_switches(self) -> bool:
        return any(cpu.switch_ns for cpu in self.cpus.values())

    @property
    def has_wakings(self) -> bool:
        return any(cpu.wake_ns for cpu in self.cpus.values())

    def latest_ns(self) -> int:
        """Returns the time of the last event, which in a sound trace is before `LATEST_NS`."""
        columns: list[Iterable[int]] = [
            *(column for cpu in self.cpus.values() for column in (cpu.switch_ns, cpu.wake_ns)),
            *self.replies.values(),
            *self.gaps,
            self.births_ns.values(),
            (at_ns for reasons in self.blocked.values() for at_ns, _ in reasons),
            (call.at_ns for calls in self.calls.values() for call in calls),
        ]
        return max(max(column, default=0) for column in columns)

    def add_task(self, at_ns: int, creator: int, tid: int, clone_flags: int) -> None:
        self.births_ns[tid] = at_ns
        if clone_flags & _CLONE_THREAD:
            self.creators[tid] = creator
        else:
            self.pids[tid] = tid

    def add_transaction(
        self, at_ns: int, tid: int, to_pid: int, to_tid: int, flags: int, *, is_reply: bool
    ) -> None:
        if is_reply:
            self.replies[to_tid].append(at_ns)
        elif not flags & _ONE_WAY:
            self.calls[tid].append(BinderCall(at_ns, to_pid))

    def pid_of(self, tid: int) -> int | None:
        seen = set()
        while tid not in self.pids and tid in self.creators and tid not in seen:
            seen.add(tid)
            tid = self.creators[tid]
        return self.pids.get(tid, tid if tid in self.process_names else None)

    def process_name(self, pid: int) -> str:
        return self.process_names.get(pid) or self.thread_names.get(pid, "")
