"""Reads track events. Their names, defaults and clocks are the state of a packet sequence."""

from collections import defaultdict
from dataclasses import dataclass, field

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
    BUILTIN_CLOCK_BOOTTIME,
    ClockSnapshot,
    TracePacket,
    TrackDescriptor,
    TrackEvent,
)

from analysis.traces.readers.perfetto.packets import text
from analysis.traces.readers.timeline import Event, Phase, Thread, Timeline
from analysis.traces.readers.trace_file import count_warning

_SEQUENCE_CLOCK_IDS = range(64, 128)
_MAX_TRACK_DEPTH = 32
_PHASES = {
    TrackEvent.TYPE_SLICE_BEGIN: Phase.BEGIN,
    TrackEvent.TYPE_SLICE_END: Phase.END,
    TrackEvent.TYPE_INSTANT: Phase.POINT,
}


@dataclass
class _Clock:
    """How a clock's readings become boot time, which is the clock of ftrace."""

    offset_ns: int = 0
    unit_ns: int = 1
    is_incremental: bool = False
    reading: int = 0

    def read_ns(self, timestamp: int) -> int:
        self.reading = self.reading + timestamp if self.is_incremental else timestamp
        return self.reading * self.unit_ns + self.offset_ns


@dataclass
class _Sequence:
    names: dict[int, str] = field(default_factory=dict)
    clock_id: int = BUILTIN_CLOCK_BOOTTIME
    track_uuid: int = 0


class TrackEvents:
    def __init__(self) -> None:
        self._sequences: dict[int, _Sequence] = defaultdict(_Sequence)
        self._clocks: dict[tuple[int, int], _Clock] = defaultdict(_Clock)
        self._tracks: dict[int, TrackDescriptor] = {}
        self._events: list[Event] = []
        self._legacy_count = 0
        self._tracks_written: dict[int, set[Thread]] = defaultdict(set)
        self._tracks_with_gaps: set[Thread] = set()
        self._lost_events = False

    def add(self, packet: TracePacket) -> None:
        writer = packet.trusted_packet_sequence_id
        sequence = self._updated_sequence(packet)
        if packet.previous_packet_dropped and (tracks := self._tracks_written.pop(writer, None)):
            self._tracks_with_gaps |= tracks
            self._lost_events = True
        if packet.HasField("clock_snapshot"):
            self._synchronise(writer, packet.clock_snapshot)
            return
        # Any packet moves an incremental clock on, whatever it holds.
        clock = self._clocks[_clock_key(writer, packet.timestamp_clock_id or sequence.clock_id)]
        at_ns = clock.read_ns(packet.timestamp)
        if packet.HasField("track_descriptor"):
            uuid = packet.track_descriptor.uuid
            self._tracks.setdefault(uuid, TrackDescriptor()).MergeFrom(packet.track_descriptor)
        elif packet.track_event.type in _PHASES:
            self._add_event(_event(packet.track_event, at_ns, sequence, writer), writer)
        elif packet.track_event.legacy_event.phase:
            self._legacy_count += 1

    def add_to(self, timeline: Timeline) -> None:
        """Adds the events, each with its thread, which is known only once all tracks are."""
        threads = {Thread("", uuid): self._thread(uuid, timeline) for uuid in self._tracks}
        for event in self._events:
            event.thread = threads.get(event.thread, event.thread)
        timeline.events += self._events
        timeline.lost_events |= self._lost_events
        timeline.warnings += count_warning(
            self._legacy_count, "Legacy track events, which are left out"
        )

    def _add_event(self, event: Event, writer: int) -> None:
        if event.thread in self._tracks_with_gaps:
            self._tracks_with_gaps.remove(event.thread)
            self._events.append(Event(Phase.GAP, event.thread, event.at_ns))
        self._tracks_written[writer].add(event.thread)
        self._events.append(event)

    def _updated_sequence(self, packet: TracePacket) -> _Sequence:
        writer = packet.trusted_packet_sequence_id
        cleared = packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
        if cleared or packet.incremental_state_cleared:
            self._sequences.pop(writer, None)
        sequence = self._sequences[writer]
        if packet.HasField("trace_packet_defaults"):
            defaults = packet.trace_packet_defaults
            sequence.clock_id = defaults.timestamp_clock_id or BUILTIN_CLOCK_BOOTTIME
            sequence.track_uuid = defaults.track_event_defaults.track_uuid
        if packet.HasField("interned_data"):
            sequence.names.update((e.iid, text(e.name)) for e in packet.interned_data.event_names)
        return sequence

    def _synchronise(self, writer: int, snapshot: ClockSnapshot) -> None:
        """Aligns the clocks that a snapshot read at one moment, by the one best known."""
        if not snapshot.clocks:
            return
        known = min(
            snapshot.clocks,
            key=lambda c: (c.clock_id != BUILTIN_CLOCK_BOOTTIME, c.clock_id in _SEQUENCE_CLOCK_IDS),
        )
        now_ns = known.timestamp * (known.unit_multiplier_ns or 1)
        now_ns += self._clocks[_clock_key(writer, known.clock_id)].offset_ns
        for clock in snapshot.clocks:
            unit_ns = clock.unit_multiplier_ns or 1
            self._clocks[_clock_key(writer, clock.clock_id)] = _Clock(
                now_ns - clock.timestamp * unit_ns, unit_ns, clock.is_incremental, clock.timestamp
            )

    def _thread(self, uuid: int, timeline: Timeline) -> Thread:
        """Returns a track's thread. Any other track stands for one, in its ancestor's process."""
        track = self._tracks[uuid]
        name = track.process.process_name or track.name or track.static_name
        if track.HasField("process") and name:
            timeline.process_names[track.process.pid] = text(name)
        return Thread(self._pid(track), track.thread.tid or f"track {uuid}")

    def _pid(self, track: TrackDescriptor) -> int:
        for _ in range(_MAX_TRACK_DEPTH):
            if track.thread.pid or track.process.pid or track.parent_uuid not in self._tracks:
                break
            track = self._tracks[track.parent_uuid]
        return int(track.thread.pid or track.process.pid)


def _clock_key(writer: int, clock_id: int) -> tuple[int, int]:
    return writer if clock_id in _SEQUENCE_CLOCK_IDS else 0, clock_id


def _event(event: TrackEvent, at_ns: int, sequence: _Sequence, writer: int) -> Event:
    uuid = event.track_uuid if event.HasField("track_uuid") else sequence.track_uuid
    passing = (*event.flow_ids, *event.flow_ids_old)
    return Event(
        _PHASES[event.type],
        Thread("", uuid or f"sequence {writer}"),
        at_ns,
        text(event.name) or sequence.names.get(event.name_iid, ""),
        flows_in=(*passing, *event.terminating_flow_ids, *event.terminating_flow_ids_old),
        flows_out=passing,
    )
