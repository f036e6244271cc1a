"""Edits a real Perfetto trace of a start: adds noise to it, and plants a delay with a cause.

Noise stretches each of the start's 5 ms by a factor of its own, and the whole by another. A delay
goes in where the main thread runs. All that follows moves, on every CPU, and the events that
Android would have written for that cause fill the hole. Other processes keep their
scheduling and their binder calls, and lose their spans.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace as TraceMessage

from analysis.blame.findings import Cause
from analysis.traces.readers import read_traces
from analysis.traces.spans import NS_PER_MS, Span
from analysis.traces.threads.starts import find_starts
from analysis.traces.threads.states import Schedule, ThreadState

HOG, HOLDER, SERVER = "com.example.sync", "prefs-writer", "system_server"
SLOW_CLASS = "com.example.Generated"

_HOG_PID, _HOLDER_TID, _SERVER_TID = 31001, 31002, 31003
_STEP_NS = 5 * NS_PER_MS
_EDGE_NS = 2_000
"""Between the events of a delay."""
_KEPT = ("binder_transaction", "sched_blocked_reason", "task_newtask", "task_rename")
_ASLEEP, _UNINTERRUPTIBLE, _PREEMPTED = 1, 2, 256


class Site(NamedTuple):
    """A moment at which the main thread runs, and the spans that it is in."""

    at_ns: int
    cpu: int
    names: tuple[str, ...]


class Delay(NamedTuple):
    cause: Cause
    site: Site
    ns: int


@dataclass
class _CpuRecord:
    events: list = field(default_factory=list)
    switches: list[tuple[int, int, int]] = field(default_factory=list)
    wakings: list[tuple[int, int]] = field(default_factory=list)

    def add(self, at_ns: int, tid: int, **event) -> None:
        self.events.append({"timestamp": at_ns, "pid": tid, **event})


class RealStart:
    def __init__(self, data: bytes) -> None:
        [trace] = read_traces(data, "the real trace").traces
        schedule = Schedule(trace.system)
        [self.start] = find_starts(trace.system, schedule)
        self.duration_ns = self.start.end_ns - self.start.start_ns
        self._server = next(p for p, n in trace.system.process_names.items() if n == SERVER)
        self._cpus: dict[int, _CpuRecord] = defaultdict(_CpuRecord)
        self._head = self._split(TraceMessage.FromString(data))
        main = [root for root, it in trace.system.owners.items() if it.tid == self.start.tid]
        self.sites = list(self._sites(schedule, main))

    def edited(self, random: Random, noise: float, delays=(), speed: float = 1) -> bytes:
        """Returns the trace with about `noise` in the start's length, and in each delay's."""
        start_ns = self.start.start_ns
        knots_ns = np.arange(0, self.duration_ns + _STEP_NS, _STEP_NS)
        whole = speed * random.lognormvariate(0, noise)
        steps_ns = [_STEP_NS * whole * random.lognormvariate(0, noise) for _ in knots_ns[1:]]
        shifts_ns = np.append(0, np.cumsum(steps_ns)) - knots_ns
        delays = [it._replace(ns=round(it.ns * random.lognormvariate(0, noise))) for it in delays]

        def moved(times_ns):
            times_ns = np.array(times_ns, np.int64)
            holes_ns = sum((times_ns > it.site.at_ns) * it.ns for it in delays)
            shift_ns = np.interp(times_ns - start_ns, knots_ns, shifts_ns).astype(np.int64)
            return (times_ns + shift_ns + holes_ns).tolist()

        message = TraceMessage()
        for number, cpu in self._cpus.items():
            bundle = message.packet.add().ftrace_events
            bundle.cpu = number
            bundle.event.extend(cpu.events)
            times_ns = moved([event.timestamp for event in cpu.events])
            for event, at_ns in zip(bundle.event, times_ns, strict=True):
                event.timestamp = at_ns
            planted = _CpuRecord()
            for delay in delays:
                if delay.site.cpu == number:
                    self._plant(delay, *moved([delay.site.at_ns]), planted)
            for event in planted.events:
                bundle.event.add(**event)
            switches, wakings = (
                sorted(
                    [
                        (at, *it[1:])
                        for at, it in zip(moved([r[0] for r in rows]), rows, strict=True)
                    ]
                    + new
                )
                for rows, new in ((cpu.switches, planted.switches), (cpu.wakings, planted.wakings))
            )
            compact = bundle.compact_sched
            compact.switch_timestamp.extend(np.diff([0, *(it[0] for it in switches)]).tolist())
            compact.switch_prev_state.extend([it[1] for it in switches])
            compact.switch_next_pid.extend([it[2] for it in switches])
            compact.waking_timestamp.extend(np.diff([0, *(it[0] for it in wakings)]).tolist())
            compact.waking_pid.extend([it[1] for it in wakings])
        return self._head + message.SerializeToString()

    def _plant(self, delay: Delay, at_ns: int, cpu: _CpuRecord) -> None:
        main, end_ns = self.start.tid, at_ns + delay.ns
        left_ns, back_ns = at_ns + 2 * _EDGE_NS, end_ns - 2 * _EDGE_NS

        def section(name):
            for ns, text in (
                (at_ns + _EDGE_NS, f"B|{main}|{name}"),
                (end_ns - _EDGE_NS, f"E|{main}"),
            ):
                cpu.add(ns, main, print={"buf": text})

        def leave(state, other):
            cpu.switches += [(left_ns, state, other), (back_ns, _ASLEEP, main)]
            cpu.wakings += [] if state == _PREEMPTED else [(back_ns - _EDGE_NS, main)]

        kernel = cpu.add
        match delay.cause:
            case Cause.CPU_WAIT:
                leave(_PREEMPTED, _HOG_PID)
            case Cause.IO:
                leave(_UNINTERRUPTIBLE, 0)
                kernel(back_ns - _EDGE_NS, 0, sched_blocked_reason={"pid": main, "io_wait": 1})
            case Cause.LOCK:
                section(
                    f"monitor contention with owner {HOLDER} ({_HOLDER_TID}) at void "
                    "com.example.Prefs.save(int)(Prefs.java:31) waiters=0 blocking from "
                    "int com.example.Prefs.load()(Prefs.java:12)"
                )
                leave(_ASLEEP, _HOLDER_TID)
            case Cause.BINDER:
                call = {"to_proc": self._server, "flags": 0x10}
                kernel(at_ns + _EDGE_NS, main, binder_transaction=call)
                leave(_ASLEEP, _SERVER_TID)
                reply = {"to_proc": main, "to_thread": main, "reply": 1}
                kernel(back_ns - 2 * _EDGE_NS, _SERVER_TID, binder_transaction=reply)
            case Cause.GC:
                section("GC: Wait For Completion Alloc")
                leave(_ASLEEP, 0)
            case Cause.CLASS_LOADING:
                section(f"VerifyClass {SLOW_CLASS}")

    def _split(self, message: TraceMessage) -> bytes:
        """Keeps each CPU's events, and returns the packets that name processes and threads."""
        head, names = TraceMessage(), {_HOLDER_TID: HOLDER}
        for packet in message.packet:
            if packet.HasField("process_tree"):
                head.packet.append(packet)
            if not packet.HasField("ftrace_events"):
                continue
            cpu, compact = self._cpus[packet.ftrace_events.cpu], packet.ftrace_events.compact_sched
            cpu.events += (it for it in packet.ftrace_events.event if self._is_kept(it))
            times = accumulate(compact.switch_timestamp)
            cpu.switches += zip(
                times, compact.switch_prev_state, compact.switch_next_pid, strict=True
            )
            cpu.wakings += zip(
                accumulate(compact.waking_timestamp), compact.waking_pid, strict=True
            )
            for tid, index in zip(
                compact.switch_next_pid, compact.switch_next_comm_index, strict=True
            ):
                names[tid] = compact.intern_table[index]
        pids = {it.tid: it.tgid for packet in head.packet for it in packet.process_tree.threads}
        pids |= {_HOLDER_TID: self.start.tid, _SERVER_TID: self._server}
        threads = [{"tid": t, "tgid": p, "name": names.get(t, "")} for t, p in pids.items()]
        processes = [{"pid": _HOG_PID, "cmdline": [HOG]}]
        head.packet.add(process_tree={"threads": threads, "processes": processes})
        return head.SerializeToString()

    def _is_kept(self, event) -> bool:
        """Other processes' spans take most of the time to read, and blame sets them aside."""
        if event.HasField("print"):
            text = event.print.buf
            return "|launching" in text or text.rstrip().split("|")[1:2] == [str(self.start.tid)]
        return event.WhichOneof("event") in _KEPT

    def _sites(self, schedule: Schedule, roots: list[Span]):
        """Yields one for each 20 µs in which the main thread runs."""
        found = schedule.states_of(self.start.tid)
        for at_ns in range(self.start.start_ns, self.start.end_ns, 20_000):
            if found.during(at_ns - _EDGE_NS, at_ns + _EDGE_NS).keys() != {ThreadState.RUNNING}:
                continue
            names, spans = [], roots
            while span := next((it for it in spans if it.start_ns < at_ns < it.end_ns), None):
                names, spans = [*names, span.name], span.children
            for number, cpu in self._cpus.items():
                if cpu.switches[bisect_right(cpu.switches, (at_ns,)) - 1][2] == self.start.tid:
                    yield Site(at_ns, number, tuple(names))
