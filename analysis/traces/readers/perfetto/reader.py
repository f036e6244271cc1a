"""Gathers a Perfetto trace's atrace markers, track events and names into one timeline."""

from collections.abc import Iterable
from itertools import accumulate, chain, repeat

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import FtraceEventBundle, TracePacket

from analysis.errors import BadInput
from analysis.limits import MAX_PERFETTO_MARKERS
from analysis.traces.readers.ftrace import Ftrace
from analysis.traces.readers.gaps import Losses
from analysis.traces.readers.perfetto.packets import CutOff, read_packets, text
from analysis.traces.readers.perfetto.track_events import TrackEvents
from analysis.traces.readers.timeline import Timeline
from analysis.traces.readers.trace_file import TraceFile, TraceFormat


def read_perfetto(parts: Iterable[bytes], source: str) -> TraceFile:
    """Reads recordings of one run, such as the system's trace and the app's own, as one."""
    timeline, ftrace = Timeline(), Ftrace()
    for data in parts:
        track_events = TrackEvents()
        ftrace_writers: set[int] = set()
        try:
            for packet in read_packets(data, source):
                track_events.add(packet)
                # A writer's first packet has this flag too, though nothing came before it.
                writer = packet.trusted_packet_sequence_id
                if packet.previous_packet_dropped and writer in ftrace_writers:
                    ftrace.losses.lose_on_every_cpu()
                if packet.HasField("ftrace_events"):
                    ftrace_writers.add(writer)
                    _add_bundle(packet.ftrace_events, ftrace, source)
                else:
                    _add_metadata(packet, ftrace, timeline)
        except CutOff:
            timeline.warnings.append("It is cut off, and was read as far as it goes.")
        track_events.add_to(timeline)
    ftrace.add_to(timeline)
    return timeline.as_file(TraceFormat.PERFETTO, source)


def _add_metadata(packet: TracePacket, ftrace: Ftrace, timeline: Timeline) -> None:
    match packet.WhichOneof("data"):
        case "process_tree":
            for thread in packet.process_tree.threads:
                ftrace.thread_names.note(thread.tid, text(thread.name))
            named = (p for p in packet.process_tree.processes if p.cmdline and p.cmdline[0])
            timeline.process_names.update((p.pid, text(p.cmdline[0])) for p in named)
        case "packages_list":
            ftrace.packages.update(text(it.name) for it in packet.packages_list.packages)
        case "trace_config":
            for data_source in packet.trace_config.data_sources:
                ftrace.packages.update(map(text, data_source.config.ftrace_config.atrace_apps))
        case "trace_stats":
            buffers = packet.trace_stats.buffer_stats
            timeline.lost_events |= any(b.chunks_overwritten or b.chunks_discarded for b in buffers)


def _add_bundle(bundle: FtraceEventBundle, ftrace: Ftrace, source: str) -> None:
    _follow_losses(bundle, ftrace.losses)
    names = ftrace.thread_names
    for event in bundle.event:
        match event.WhichOneof("event"):
            case "print":
                ftrace.mark(event.timestamp, bundle.cpu, event.pid, text(event.print.buf))
            case "sched_switch":
                switch = event.sched_switch
                names.note(switch.next_pid, text(switch.next_comm), event.timestamp)
            case "task_newtask":
                names.note(event.task_newtask.pid, text(event.task_newtask.comm), event.timestamp)
            case "task_rename":
                # Newer kernels leave the pid out, since a task renames itself.
                tid = event.task_rename.pid or event.pid
                names.note(tid, text(event.task_rename.newcomm), event.timestamp)
    compact = bundle.compact_sched
    times = accumulate(chain(compact.switch_timestamp, repeat(0)))
    switches = zip(compact.switch_next_comm_index, times, strict=False)
    for tid, (index, at_ns) in dict(zip(compact.switch_next_pid, switches, strict=False)).items():
        if index < len(compact.intern_table):
            names.note(tid, text(compact.intern_table[index]), at_ns)
    if len(ftrace.markers) > MAX_PERFETTO_MARKERS:
        raise BadInput(
            f"{source} holds more than {MAX_PERFETTO_MARKERS:,} atrace markers, the "
            "limit for one file. Record less."
        )


def _follow_losses(bundle: FtraceEventBundle, losses: Losses) -> None:
    if bundle.lost_events:
        losses.lose(bundle.cpu)
    times = [bundle.event[0].timestamp, bundle.event[-1].timestamp] if bundle.event else []
    for deltas in (bundle.compact_sched.switch_timestamp, bundle.compact_sched.waking_timestamp):
        times += (deltas[0], sum(deltas)) if deltas else ()
    if times:
        previous_ns = bundle.previous_bundle_end_timestamp or bundle.last_read_event_timestamp
        losses.keep(bundle.cpu, min(times), max(times), previous_ns)
