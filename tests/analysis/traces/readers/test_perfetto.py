import gzip
import io
import zipfile
import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from analysis.errors import BadInput
from analysis.traces.readers import read_traces

BEGIN, END = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END


def packed(*packets):
    return Trace(packet=packets).SerializeToString()


def prints(*markers):
    events = [{"timestamp": at, "pid": tid, "print": {"buf": f"{t}\n"}} for at, tid, t in markers]
    return {"ftrace_events": {"event": events}}


def event(at, kind, sequence=1, **fields):
    track_event = {"type": kind, **fields}
    return {"timestamp": at, "trusted_packet_sequence_id": sequence, "track_event": track_event}


def thread(uuid, tid, name):
    return {
        "track_descriptor": {"uuid": uuid, "thread": {"pid": 700, "tid": tid, "thread_name": name}}
    }


# Each CPU has a bundle of its own, so a thread's markers are out of order.
FTRACE = packed(
    prints((20, 700, "B|700|bind"), (90, 700, "E|700"), (30, 701, "B|700|draw")),
    prints((10, 700, "B|700|open"), (50, 700, "E|700"), (35, 701, "E")),
    {"process_tree": {"processes": [{"pid": 700, "cmdline": ["com.example.chat"]}]}},
    {
        "ftrace_events": {
            "compact_sched": {
                "intern_table": ["RenderThread"],
                "switch_timestamp": [25],
                "switch_prev_state": [0],
                "switch_next_pid": [701],
                "switch_next_comm_index": [0],
            }
        }
    },
)


@pytest.mark.parametrize(
    "data",
    [FTRACE, gzip.compress(FTRACE), packed({"compressed_packets": zlib.compress(FTRACE)})],
    ids=["plain", "gzip", "compressed packets"],
)
def test_ftrace_prints_become_named_spans(read, outline, data):
    file = read(data)
    assert (file.format, outline(file)) == ("perfetto", ["open", " bind", "draw"])
    spans = [(s.service, s.duration_ns) for s in file.traces[0].spans()]
    app = "com.example.chat"
    assert spans == [(app, 80), (app, 30), (app, 5)]


def test_a_process_with_no_name_is_known_by_its_main_thread(read):
    switch = {"intern_table": ["chat"], "switch_next_pid": [700], "switch_next_comm_index": [0]}
    switch |= {"switch_timestamp": [1], "switch_prev_state": [0]}
    file = read(
        packed(prints((1, 701, "B|700|draw")), {"ftrace_events": {"compact_sched": switch}})
    )
    assert file.traces[0].roots[0].service == "chat"


def test_a_name_cut_within_a_character_still_reads(read, outline):
    assert outline(read(FTRACE.replace(b"open", b"ope\xc3")))[0] == "ope\ufffd"


def test_interned_names_and_default_tracks_belong_to_their_sequence(read, outline):
    def starts(sequence, name, track):
        return {
            "trusted_packet_sequence_id": sequence,
            "sequence_flags": 1,
            "interned_data": {"event_names": [{"iid": 1, "name": name}]},
            "trace_packet_defaults": {"track_event_defaults": {"track_uuid": track}},
        }

    file = read(
        packed(
            starts(1, "post", 11),
            starts(2, "run", 12),
            event(10, BEGIN, name_iid=1, flow_ids=[5]),
            event(30, BEGIN, 2, name_iid=1, terminating_flow_ids=[5]),
            event(20, END),
            event(45, END, 2),
            thread(11, 700, "main"),
            thread(12, 701, "worker"),
            {"track_descriptor": {"uuid": 1, "process": {"pid": 700, "process_name": "app"}}},
        )
    )
    assert outline(file) == ["post", " ~run"]
    spans = [(s.service, s.duration_ns) for s in file.traces[0].spans()]
    assert spans == [("app", 10), ("app", 15)]


def test_an_incremental_clock_lines_up_with_ftrace(read, outline):
    incremental = {"clock_id": 64, "timestamp": 1, "is_incremental": True, "unit_multiplier_ns": 10}
    file = read(
        packed(
            {"clock_snapshot": {"clocks": [{"clock_id": 6, "timestamp": 1000}, {"clock_id": 3}]}},
            {
                "trusted_packet_sequence_id": 1,
                "trace_packet_defaults": {"timestamp_clock_id": 64},
                "clock_snapshot": {"clocks": [{"clock_id": 3, "timestamp": 10}, incremental]},
            },
            thread(11, 700, "main"),
            event(2, BEGIN, name="inner", track_uuid=11),
            event(3, END, track_uuid=11),
            prints((1000, 700, "B|700|outer"), (1100, 700, "E|700")),
        )
    )
    assert outline(file) == ["outer", " inner"]
    assert [(s.start_ns, s.duration_ns) for s in file.traces[0].spans()] == [
        (1000, 100),
        (1030, 30),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FTRACE[:-3], "cut off"),
        (FTRACE + b"\xff\xff", "damaged"),
        (packed({"compressed_packets": b"\x01junk"}), "damaged"),
        (packed({"zstd_compressed_packets": b"\x01"}), "zstd"),
    ],
    ids=["cut", "framing", "deflate", "zstd"],
)
def test_a_trace_that_cannot_be_unpacked_is_refused(read, data, message):
    with pytest.raises(BadInput, match=message):
        read(data)


FEW = st.integers(0, 3)
CLOCK_IDS = st.sampled_from([0, 3, 6, 64])
SLICE = {
    "type": st.sampled_from([BEGIN, END]),
    "track_uuid": FEW,
    "flow_ids": st.lists(FEW, max_size=1),
}
TRACK = {"uuid": FEW, "parent_uuid": FEW, "process": st.fixed_dictionaries({"pid": FEW})}
CLOCK = {"clock_id": CLOCK_IDS, "timestamp": FEW, "is_incremental": st.booleans()}
PACKET = st.fixed_dictionaries(
    {"trusted_packet_sequence_id": FEW, "timestamp": FEW, "timestamp_clock_id": CLOCK_IDS}
).flatmap(
    lambda head: st.one_of(
        st.fixed_dictionaries({"track_event": st.fixed_dictionaries(SLICE)}),
        st.fixed_dictionaries({"track_descriptor": st.fixed_dictionaries(TRACK)}),
        st.fixed_dictionaries(CLOCK).map(lambda clock: {"clock_snapshot": {"clocks": [clock]}}),
    ).map(head.__or__)
)


@given(st.lists(PACKET, min_size=1, max_size=12))
def test_any_jumble_of_packets_gives_a_span_for_each_begin(packets):
    begins = sum(packet.get("track_event", {}).get("type") == BEGIN for packet in packets)
    assert read_traces(packed(*packets), "t").span_count == begins


@given(st.binary(max_size=2))
def test_damage_anywhere_gives_a_refusal_or_at_most_a_span_for_each_marker(damage):
    for place in range(0, len(FTRACE), 3):
        with suppress(BadInput):
            file = read_traces(FTRACE[:place] + damage + FTRACE[place + 1 :], "t")
            assert file.span_count <= 6


def on_cpu(cpu, *markers, **fields):
    return {"ftrace_events": {**prints(*markers)["ftrace_events"], "cpu": cpu, **fields}}


def durations(file):
    return [(span.name, span.duration_ns) for span in file.traces[0].spans()]


def renamed(at, tid, name):
    rename = {"timestamp": at, "pid": tid, "task_rename": {"pid": tid, "newcomm": name}}
    return {"ftrace_events": {"event": [rename]}}


def packages(*names):
    return {"packages_list": {"packages": [{"name": name} for name in names]}}


CUT, FULL = "xample.chat.app", "com.example.chat.app"


@pytest.mark.parametrize(
    ("hint", "name"),
    [
        ({}, CUT),
        ({"process_tree": {"processes": [{"pid": 700, "cmdline": ["usap64"]}]}}, CUT),
        (packages(FULL, "org.other"), FULL),
        (prints((9, 50, f"S|50|launching: {FULL}|0")), FULL),
        (prints((9, 700, f"B|700|Open(/data/app/~~a-b==/{FULL}-c_d==/base.apk)")), FULL),
        (packages(FULL, "org.example.chat.app"), CUT),
    ],
    ids=[
        "alone",
        "listed as a zygote",
        "package list",
        "launch",
        "install folder",
        "two packages fit",
    ],
)
def test_a_process_that_starts_during_the_trace_has_its_last_name(read, hint, name):
    born = {"timestamp": 1, "pid": 9, "task_newtask": {"pid": 700, "comm": "main"}}
    file = read(
        packed(
            renamed(3, 700, CUT),
            renamed(2, 700, "<pre-initialize"),
            {"ftrace_events": {"event": [born]}},
            prints((4, 700, "B|700|bindApplication")),
            hint,
        )
    )
    assert file.traces[0].roots[0].service == name


def test_no_span_is_made_across_lost_events_even_on_another_cpu(read, outline):
    later = (100, 7, "B|7|later"), (104, 7, "E|7"), (110, 7, "E|7"), (111, 7, "F|7|load|0")
    file = read(
        packed(
            on_cpu(0, (1, 7, "B|7|whole"), (3, 7, "E|7"), (5, 7, "S|7|load|0"), (10, 7, "B|7|cut")),
            on_cpu(1, (8, 8, "B|7|moved"), (50, 8, "B|7|unsure"), (120, 8, "E|7")),
            on_cpu(0, *later, lost_events=True),
        )
    )
    assert outline(file) == ["whole", "load", "moved", "cut", "later"]
    assert [it for it in durations(file) if it[1]] == [("whole", 2), ("later", 4)]
    assert "Events were lost" in file.warnings[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (on_cpu(0, (1, 7, "B|7|draw")), on_cpu(0, (90, 7, "E|7"))),
        (event(1, BEGIN, name="draw"), event(90, END)),
    ],
    ids=["ftrace", "track events"],
)
def test_a_dropped_packet_is_a_loss_unless_it_came_before_the_first(read, first, second):
    dropped = {"previous_packet_dropped": 1}
    whole, broken = read(packed(first | dropped, second)), read(packed(first, second | dropped))
    assert (durations(whole), whole.warnings) == ([("draw", 89)], ())
    assert (durations(broken), broken.lost_events) == ([("draw", None)], True)


def test_a_ring_buffer_is_read_from_where_every_cpu_is_whole(read):
    file = read(
        packed(
            on_cpu(0, (10, 7, "B|7|early"), (70, 7, "E|7"), (80, 7, "B|7|late"), (85, 7, "E|7")),
            on_cpu(1, (60, 8, "C|7|items|1"), previous_bundle_end_timestamp=50),
        )
    )
    assert (durations(file), file.lost_events) == ([("late", 5)], True)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_jetpacks_zip_reads_as_the_traces_in_it(read, outline):
    section = event(60, BEGIN, name="own", track_uuid=11), event(70, END, track_uuid=11)
    own = packed(thread(11, 700, "main"), *section)
    assert outline(read(zipped({"Trace_output.pb": FTRACE}))) == ["open", " bind", "draw"]
    both = zipped({"app.perfetto-trace": own, "notes.txt": "hello", "Trace_output.pb": FTRACE})
    assert outline(read(both)) == ["open", " bind", " own", "draw"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (zipped({"Trace_output.pb": FTRACE})[:-30], "damaged or cut-off zip"),
        (zipped({"iter0.pftrace": FTRACE, "iter1.pftrace": FTRACE}), "A trace can be"),
    ],
    ids=["cut off", "several runs"],
)
def test_a_zip_that_is_not_one_whole_trace_is_refused(read, data, message):
    with pytest.raises(BadInput, match=message):
        read(data)
