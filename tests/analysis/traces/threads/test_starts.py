import re
from itertools import pairwise

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from analysis.errors import BadInput
from analysis.traces.readers import read_traces
from analysis.traces.threads.runtime_spans import use_in_span
from analysis.traces.threads.starts import summarise_starts
from tests.system_traces import APP, PID, SERVER, MainThreadScript, start_trace

MS = 1_000_000


def starts(data):
    data = data.encode() if isinstance(data, str) else data
    return summarise_starts(read_traces(data, "trace").system)


def split(data):
    """Running, runnable, sleeping and I/O."""
    [start] = starts(data)
    return [ms and round(ms, 1) for ms in start.main_thread.model_dump().values()]


def without(event, text):
    return re.sub(f".* {event}: .*\n", "", text)


def test_the_real_start_is_split_as_its_manifest_says(corpus):
    data = (corpus / "perfetto/macrobenchmark-warm-start.perfetto-trace").read_bytes()
    [start] = starts(data)
    assert start.package == "androidx.benchmark.integration.macrobenchmark.target"
    assert (start.kind, round(start.duration_ms, 1)) == ("warm", 144.5)
    assert split(data) == [12.3, 2.3, 129.9, 0]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (None, [75, 0, 20, 5]),
        (lambda it: it.preempted(8), [75, 8, 20, 5]),
        (lambda it: it.read(8, io_wait=0), [75, 0, 28, 5]),
        (lambda it: it.read(8, io_wait=None), [75, 0, 20, 13]),
    ],
    ids=["plain", "preempted", "blocked but not for I/O", "blocked for no given reason"],
)
def test_ftrace_text_is_split_by_state(step, expected):
    assert split(start_trace(step)) == expected


def test_what_is_not_recorded_is_null():
    assert split(without("sched_waking", start_trace()))[:2] == [75, None]
    assert split(without("sched_switch", start_trace())) == [None] * 4


@pytest.mark.parametrize(
    ("sections", "result", "kinds"),
    [
        (["bindApplication", "activityStart", "activityResume"], None, ["cold"]),
        (["activityResume"], "completed", ["hot"]),
        ([], None, [None]),
        (["activityResume"], "completed-warm", ["warm"]),
        (["activityResume"], "completed-same-process", []),
        (["activityResume"], "canceled", []),
    ],
)
def test_the_kind_is_androids_word_or_else_told_by_the_first_step(sections, result, kinds):
    script = MainThreadScript()
    script.mark(SERVER, "S", "launchingActivity#3", "0")
    with script.start():
        for name in sections:
            with script.section(name):
                script.run(5)
        script.mark(SERVER, "F", "launchingActivity#3", "0")
        script.mark(SERVER, "I", f"launchingActivity#3:{result}:{APP}" if result else "other")
    assert [start.kind for start in starts(str(script))] == kinds


def compact_start(preempted, *events):
    """The main thread is woken on CPU 0, is preempted, and goes on on CPU 1 until it sleeps."""

    def cpu(number, switches, wakings=()):
        times, states, tids = zip(*switches, strict=True)
        compact = {
            "switch_timestamp": [(b - a) * MS for a, b in pairwise((0, *times))],
            "switch_prev_state": states,
            "switch_next_pid": tids,
            "waking_timestamp": [at * MS for at in wakings],
            "waking_pid": [PID for _ in wakings],
        }
        return {"ftrace_events": {"cpu": number, "compact_sched": compact}}

    marks = [
        {"timestamp": at * MS, "pid": SERVER, "print": {"buf": f"{it}|500|launching: {APP}|0"}}
        for at, it in ((10, "S"), (110, "F"))
    ]
    packets = [
        cpu(1, [(5, 1, 0), (57, 0, PID), (90, 1, 0)]),
        cpu(0, [(5, 1, 0), (23, 0, PID), (50, preempted, 900)], wakings=[20]),
        {"ftrace_events": {"cpu": 2, "event": [marks[0], *events, marks[1]]}},
        {"process_tree": {"processes": [{"pid": PID, "cmdline": [APP]}]}},
    ]
    return Trace(packet=packets).SerializeToString()


@pytest.mark.parametrize("preempted", [0, 0x100, 0x400, 0x800, 0x1000])
def test_compact_sched_is_read_whichever_bit_the_kernel_marks_preemption_with(preempted):
    assert split(compact_start(preempted)) == [60, 10, 30, 0]


def test_a_new_process_has_no_state_before_it_is_forked():
    fork = {"timestamp": 18 * MS, "pid": 300, "task_newtask": {"pid": PID, "comm": "main"}}
    data = compact_start(0, fork)
    assert (starts(data)[0].kind, split(data)) == ("cold", [60, 12, 20, 0])


def test_scheduling_columns_of_unequal_length_are_damage():
    compact = {"switch_timestamp": [1, 2], "switch_next_pid": [7], "switch_prev_state": [0, 0]}
    with pytest.raises(BadInput, match="damaged Perfetto trace"):
        starts(Trace(packet=[{"ftrace_events": {"compact_sched": compact}}]).SerializeToString())


def test_the_runtimes_real_span_names_are_recognised(corpus):
    lines = (corpus / "perfetto/span-names.txt").read_text().splitlines()
    names = {line.split("|", 2)[2] for line in lines if line.startswith("B|")}
    uses = {name: use_in_span(name, {}) for name in names}
    monitors = [use for name, use in uses.items() if name.startswith("monitor contention")]
    assert all(use.activity == "lock" and use.who for use in monitors)
    assert "com.android.server.am.ActivityManagerService.onWakefulnessChanged" in {
        use.what for use in monitors
    }
    assert {use and use.activity for name, use in uses.items() if name.endswith(" GC")} == {"gc"}


@pytest.mark.parametrize("seconds", ["5000000000", "9999999999"])
@pytest.mark.parametrize("event", ["sched_waking", "sched_blocked_reason", "tracing_mark_write: B"])
def test_a_time_that_no_clock_gives_is_damage(seconds, event):
    with pytest.raises(BadInput, match="out of range"):
        starts(re.sub(rf"\d+(?=\.\d+: {event})", seconds, start_trace(), count=1))
