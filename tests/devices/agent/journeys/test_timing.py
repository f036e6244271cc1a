"""Which part of a trace is a step's time, and the ways in which a slower app could hide in it."""

from types import SimpleNamespace

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from devices.agent.journeys.frames import AppActivity, DrawnFrame, Period, read_activity
from devices.agent.journeys.metrics import JourneyRun, samples_of
from devices.agent.journeys.timing import InputResponse, SentInput, time_inputs
from devices.android.apps.cpu_time import parse_readings
from devices.android.apps.permissions import parse_permissions

MS = 1_000_000
VSYNC = 16 * MS
TAP = [(1000, 1001), (1100, 1101)]


def frame(at_ms, lays_out=False):
    return DrawnFrame(at_ms * MS, (at_ms + 5) * MS, lays_out)


def animation(from_ms, to_ms):
    return [frame(at_ms) for at_ms in range(from_ms, to_ms, 16)]


def respond(frames, events=TAP, sent_ms=(900,), end_ms=9000, **sent):
    periods = [Period(start * MS, end * MS) for start, end in events]
    inputs = [SentInput("tap", True, at_ms * MS, **sent) for at_ms in sent_ms]
    return time_inputs(inputs, AppActivity(VSYNC, frames, periods), end_ms * MS)


def took_ms(*arguments, **options):
    return [it.duration_ns / MS for it in respond(*arguments, **options)]


def atrace(*markers):
    return "".join(
        f" <...>-{tid} (-----) [001] .... {at_ns // 10**9}.{at_ns % 10**9 // 1000:06}: "
        f"tracing_mark_write: {text}\n"
        for at_ns, tid, text in markers
    )


@pytest.mark.parametrize("sent_ms", [0, 700, 1000])
def test_neither_the_driver_s_lead_nor_the_finger_s_rest_counts(sent_ms):
    assert took_ms([frame(1300, True)], sent_ms=[sent_ms]) == [1 + 205]


def test_a_slow_handler_of_the_first_touch_counts():
    assert took_ms([frame(1300, True)], [(1000, 1080), TAP[1]]) == [80 + 205]


def test_what_follows_a_spinner_and_a_pause_counts():
    assert took_ms([*animation(1110, 1500), frame(4100)]) == [1 + 3005]


def test_every_frame_of_a_long_scroll_counts():
    (response,) = respond(animation(1110, 7510))
    assert (len(response.frames), response.has_settled) == (400, True)


def test_a_late_frame_belongs_to_its_own_input_until_the_next_arrives():
    events = [*TAP, (3000, 3001)]
    assert took_ms([frame(2900, True), frame(3200, True)], events, [900, 2800]) == [1806, 205]


def test_a_blinking_cursor_does_not_count_even_beside_the_next_answer():
    frames = [frame(1200, True), frame(1610), frame(2110), frame(2140, True)]
    assert took_ms(frames, [*TAP, (2115, 2116)], [900, 2100]) == [106, 30]


def test_a_short_step_does_not_depend_on_when_the_display_refreshes():
    assert {took_ms([frame(at_ms, True)])[0] for at_ms in (1102, 1109, 1116)} == {1 + 1 + 8 + 5}


def test_a_step_that_draws_nothing_takes_as_long_as_its_work():
    assert took_ms([], cpu_ms=250) == [250]
    assert took_ms([], cpu_ms=10) == [2]


def test_a_long_press_is_timed_to_its_answer_and_not_to_the_lift():
    events = [(1000, 1001), (4000, 4001)]
    assert took_ms([frame(1700, True)], events, is_held=True) == [705 + 1]


@pytest.mark.parametrize("end_ms", [5000, 5300])
def test_an_endless_animation_is_timed_to_its_last_layout_and_counts_as_unfinished(end_ms):
    frames = [frame(1300, True), *animation(1316, end_ms)]
    (response,) = respond(frames, end_ms=end_ms)
    run = JourneyRun([(SentInput("tap", True, 0), response)], VSYNC, {"memory_pss": 9}, 1)
    samples = {it.metric: (*it.values, it.explains) for it in samples_of("feed", [run])}
    assert samples["step:tap"] == samples["duration"] == (206, False)
    assert (samples["unfinished_steps"], samples["memory_pss"]) == ((2, False), (9, True))


def test_only_what_is_drawn_is_a_frame_and_a_busy_main_thread_makes_it_late():
    markers = [
        (0, 7, "B|7|Choreographer#doFrame 1"),
        (1, 7, "B|7|Choreographer#scheduleVsyncLocked"),
        (2, 7, "E|7"),
        (3, 7, "E|7"),
        (57, 7, "B|7|Choreographer#doFrame 2"),
        (58, 7, "B|7|Choreographer#doFrame - resynced to 4 in 8.0ms"),
        (59, 8, "B|7|DrawFrames 4"),
        (60, 7, "E|7"),
        (60, 7, "E|7"),
        (61, 8, "B|7|queueBuffer"),
        (62, 8, "E|7"),
        (63, 8, "E|7"),
        (70, 9, "B|7|queueBuffer"),
        (71, 9, "E|7"),
        (80, 5, "B|5|queueBuffer"),
    ]
    text = atrace(*((at_ms * MS, tid, marker) for at_ms, tid, marker in markers))
    frames = read_activity(text, "a.b", {7}, VSYNC).frames
    assert [(it.end_ns, it.duration_ns) for it in frames] == [(63 * MS, 46 * MS), (71 * MS, None)]


def test_a_real_phone_s_start_is_timed_to_its_last_frame(corpus):
    trace = Trace.FromString(
        (corpus / "perfetto/macrobenchmark-warm-start.perfetto-trace").read_bytes()
    )
    events = (it for packet in trace.packet for it in packet.ftrace_events.event)
    markers = sorted((it.timestamp, it.pid, it.print.buf.strip()) for it in events if it.print.buf)
    package = "androidx.benchmark.integration.macrobenchmark.target"
    app = read_activity(atrace(*markers), package, {7663}, VSYNC)
    (start,) = time_inputs([SentInput("launchApp", True, markers[0][0])], app, markers[-1][0])
    assert round((app.launches[0].end_ns - app.launches[0].start_ns) / MS) == 145
    assert [it.lays_out for it in start.frames] == [True] * 3
    assert start.duration_ns / MS == pytest.approx(648, abs=2)


def test_cpu_time_is_read_whatever_a_process_is_called():
    stat = "{} (a) b 1 (c) S 1 1 0 0 -1 4194624 91 0 5 0 {} 7 0 0 10 -10 30 0 12345\n"
    output = "100.09 9.00\n" + stat.format(5, 40) + "100.60 9.50\n" + stat.format(5, 52)
    first, second = parse_readings(output + stat.format(6, 3))
    assert (second.at_ns - first.at_ns, second.ticks_since(first)) == (510 * MS, 12 + 10)


def test_permissions_are_those_requested_with_what_is_granted():
    dump = """\
    requested permissions:
      android.permission.INTERNET
      android.permission.READ_EXTERNAL_STORAGE: restricted=true
      android.permission.CAMERA
    install permissions:
      android.permission.INTERNET: granted=true
    User 0: ceDataInode=1 installed=true
      runtime permissions:
        android.permission.CAMERA: granted=false, flags=[ USER_SET ]
"""
    granted = {name.split(".")[-1]: it for name, it in parse_permissions(dump).items()}
    assert granted == {"INTERNET": True, "READ_EXTERNAL_STORAGE": False, "CAMERA": False}


@pytest.mark.parametrize("is_swipe", [False, True])
def test_frame_times_gate_only_where_the_journey_scrolls(is_swipe):
    frames = [SimpleNamespace(duration_ns=5_000_000)]
    inputs = [(SentInput("go", True, 0, is_swipe=is_swipe), InputResponse(10**8, frames))]
    explains = {it.metric: it.explains for it in samples_of("a", [JourneyRun(inputs, 1, {}, 0)])}
    assert (explains["frame_time_p90"], explains["step:go"]) == (not is_swipe, False)
