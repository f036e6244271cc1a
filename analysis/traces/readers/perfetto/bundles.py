"""Reads the bundles in which Perfetto keeps one CPU's ftrace events."""

from array import array
from itertools import accumulate

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import FtraceEvent, FtraceEventBundle

from analysis.errors import BadInput
from analysis.limits import MAX_PERFETTO_MARKERS, MAX_PERFETTO_SCHED_EVENTS
from analysis.traces.readers.ftrace import Ftrace
from analysis.traces.readers.gaps import Losses
from analysis.traces.readers.perfetto.packets import text
from analysis.traces.threads.system_trace import STATE_MASK, UNKNOWN_TID

# The kernel's TRACE_FLAG_HARDIRQ and TRACE_FLAG_SOFTIRQ.
_IN_INTERRUPT = 0x08 | 0x10
_WAKINGS = ("sched_waking", "sched_wakeup", "sched_wakeup_new")
_KERNEL_EVENTS = frozenset(
    {"sched_switch", "sched_blocked_reason", "task_newtask", "task_rename", "binder_transaction"}
).union(_WAKINGS)


def add_bundle(bundle: FtraceEventBundle, ftrace: Ftrace, source: str) -> None:
    _follow_losses(bundle, ftrace.losses)
    cpu = bundle.cpu
    try:
        for event in bundle.event:
            kind = event.WhichOneof("event")
            if kind == "print":
                ftrace.mark(event.timestamp, cpu, event.pid, text(event.print.buf))
            elif kind in _KERNEL_EVENTS:
                _add_kernel_event(event, kind, cpu, ftrace)
        if bundle.HasField("compact_sched"):
            _add_compact(bundle.compact_sched, cpu, ftrace)
    except (OverflowError, ValueError):
        raise BadInput(f"{source} is a damaged Perfetto trace. Copy it again, as binary.") from None
    if len(ftrace.markers) > MAX_PERFETTO_MARKERS:
        raise BadInput(
            f"{source} holds more than {MAX_PERFETTO_MARKERS:,} atrace markers, the "
            "limit for one file. Record less."
        )
    if ftrace.compact_events > MAX_PERFETTO_SCHED_EVENTS:
        raise BadInput(
            f"{source} holds more than {MAX_PERFETTO_SCHED_EVENTS:,} scheduling events, the "
            "limit for one file. Record less."
        )


def _add_kernel_event(event: FtraceEvent, kind: str, cpu: int, ftrace: Ftrace) -> None:
    system, names = ftrace.system, ftrace.thread_names
    at_ns, it = event.timestamp, getattr(event, kind)
    if kind == "sched_switch":
        system.cpus[cpu].switch(at_ns, it.prev_pid or UNKNOWN_TID, it.prev_state, it.next_pid)
        names.note(it.next_pid, text(it.next_comm), at_ns)
    elif kind in _WAKINGS:
        in_interrupt = bool(event.common_flags & _IN_INTERRUPT)
        system.cpus[cpu].wake(at_ns, it.pid, in_interrupt=in_interrupt)
    elif kind == "sched_blocked_reason":
        system.blocked[it.pid].append((at_ns, bool(it.io_wait)))
    elif kind == "binder_transaction":
        to_pid, to_tid, is_reply = it.to_proc, it.to_thread, bool(it.reply)
        system.add_transaction(at_ns, event.pid, to_pid, to_tid, it.flags, is_reply=is_reply)
    elif kind == "task_newtask":
        system.add_task(at_ns, event.pid, it.pid, it.clone_flags)
        names.note(it.pid, text(it.comm), at_ns)
    else:
        # Newer kernels leave the pid out of task_rename, since a task renames itself.
        names.note(it.pid or event.pid, text(it.newcomm), at_ns)


def _add_compact(compact: FtraceEventBundle.CompactSched, cpu: int, ftrace: Ftrace) -> None:
    """Adds columns in which each time counts from the one before."""
    events = ftrace.system.cpus[cpu]
    # A slice copies a repeated field at once, which is several times faster than iterating it.
    times, tids = list(accumulate(compact.switch_timestamp[:])), compact.switch_next_pid[:]
    wakings = len(compact.waking_timestamp)
    if not len(times) == len(tids) == len(compact.switch_prev_state):
        raise ValueError
    if wakings != len(compact.waking_pid):
        raise ValueError
    ftrace.compact_events += len(times) + wakings
    events.switch_ns.fromlist(times)
    events.prev_tids += array("i", [UNKNOWN_TID]) * len(times)
    events.prev_states.extend([state & STATE_MASK for state in compact.switch_prev_state[:]])
    events.next_tids.fromlist(tids)
    events.wake_ns.fromlist(list(accumulate(compact.waking_timestamp[:])))
    events.woken_tids.fromlist(compact.waking_pid[:])
    flags = bytes([it & _IN_INTERRUPT for it in compact.waking_common_flags[:wakings]])
    events.in_interrupt += flags.ljust(wakings, b"\0")
    names, indexes = compact.intern_table[:], compact.switch_next_comm_index[:]
    for tid, place in dict(zip(tids, range(len(indexes)), strict=False)).items():
        if (index := indexes[place]) < len(names):
            ftrace.thread_names.note(tid, text(names[index]), times[place])


def _follow_losses(bundle: FtraceEventBundle, losses: Losses) -> None:
    if bundle.lost_events:
        losses.lose(bundle.cpu)
    times = [bundle.event[0].timestamp, bundle.event[-1].timestamp] if bundle.event else []
    for deltas in (bundle.compact_sched.switch_timestamp, bundle.compact_sched.waking_timestamp):
        times += (deltas[0], sum(deltas[:])) if deltas else ()
    if times:
        previous_ns = bundle.previous_bundle_end_timestamp or bundle.last_read_event_timestamp
        losses.keep(bundle.cpu, min(times), max(times), previous_ns)
