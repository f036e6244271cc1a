"""Gathers a Perfetto trace's atrace markers, track events and names into one timeline."""

from collections.abc import Iterable

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TracePacket

from analysis.traces.readers.ftrace import Ftrace
from analysis.traces.readers.perfetto.bundles import add_bundle
from analysis.traces.readers.perfetto.packets import read_packets, text
from analysis.traces.readers.perfetto.track_events import TrackEvents
from analysis.traces.readers.timeline import Timeline
from analysis.traces.readers.trace_file import TraceFile, TraceFormat


def read_perfetto(parts: Iterable[bytes], source: str) -> TraceFile:
    """Reads recordings of one run, such as the system's trace and the app's own, as one."""
    timeline, ftrace = Timeline(), Ftrace()
    for data in parts:
        track_events = TrackEvents()
        ftrace_writers: set[int] = set()
        for packet in read_packets(data, source):
            track_events.add(packet)
            # A writer's first packet has this flag too, though nothing came before it.
            writer = packet.trusted_packet_sequence_id
            if packet.previous_packet_dropped and writer in ftrace_writers:
                ftrace.losses.lose_on_every_cpu()
            if packet.HasField("ftrace_events"):
                ftrace_writers.add(writer)
                add_bundle(packet.ftrace_events, ftrace, source)
            else:
                _add_metadata(packet, ftrace, timeline)
        track_events.add_to(timeline)
    ftrace.add_to(timeline)
    return timeline.as_file(TraceFormat.PERFETTO, source)


def _add_metadata(packet: TracePacket, ftrace: Ftrace, timeline: Timeline) -> None:
    match packet.WhichOneof("data"):
        case "process_tree":
            for thread in packet.process_tree.threads:
                ftrace.thread_names.note(thread.tid, text(thread.name))
                ftrace.system.pids[thread.tid] = thread.tgid
                ftrace.system.lists_threads = True
            ftrace.system.pids.update((it.pid, it.pid) for it in packet.process_tree.processes)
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
