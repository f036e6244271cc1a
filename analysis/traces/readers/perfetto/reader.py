"""Gathers a Perfetto trace's atrace markers, track events and names into one timeline."""

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import FtraceEventBundle

from analysis.errors import BadInput
from analysis.limits import MAX_PERFETTO_MARKERS
from analysis.traces.readers.atrace import Marker, add_markers
from analysis.traces.readers.perfetto.packets import CutOff, read_packets, text
from analysis.traces.readers.perfetto.track_events import TrackEvents
from analysis.traces.readers.timeline import Timeline
from analysis.traces.readers.trace_file import TraceFile, TraceFormat


def read_perfetto(data: bytes, source: str) -> TraceFile:
    timeline, track_events = Timeline(), TrackEvents()
    markers: list[Marker] = []
    thread_names: dict[int, str] = {}
    try:
        for packet in read_packets(data, source):
            track_events.add(packet)
            if packet.HasField("ftrace_events"):
                _add_ftrace(packet.ftrace_events, markers, thread_names)
                if len(markers) > MAX_PERFETTO_MARKERS:
                    raise BadInput(
                        f"{source} holds more than {MAX_PERFETTO_MARKERS:,} atrace markers, the "
                        "limit for one file. Record less."
                    )
            elif packet.HasField("process_tree"):
                tree = packet.process_tree
                thread_names.update((t.tid, text(t.name)) for t in tree.threads if t.name)
                named = (process for process in tree.processes if process.cmdline)
                timeline.process_names.update((p.pid, text(p.cmdline[0])) for p in named)
    except CutOff:
        timeline.warnings.append("It is cut off, and was read as far as it goes.")
    track_events.add_to(timeline)
    add_markers(timeline, markers, thread_names)
    return timeline.as_file(TraceFormat.PERFETTO, source)


def _add_ftrace(
    bundle: FtraceEventBundle, markers: list[Marker], thread_names: dict[int, str]
) -> None:
    """What ftrace calls a pid is the id of a thread."""
    for event in bundle.event:
        if event.HasField("print"):
            markers.append(Marker(event.timestamp, event.pid, text(event.print.buf)))
        elif event.HasField("sched_switch"):
            thread_names[event.sched_switch.next_pid] = text(event.sched_switch.next_comm)
    compact = bundle.compact_sched
    switches = dict(zip(compact.switch_next_pid, compact.switch_next_comm_index, strict=False))
    for tid, index in switches.items():
        if index < len(compact.intern_table):
            thread_names[tid] = text(compact.intern_table[index])
