import re

import pytest

from analysis.blame.ranking import blame
from analysis.formats.r8.mapping import read_mapping
from analysis.traces.readers import read_traces
from analysis.traces.threads.app_view import app_view, only_starts
from tests.system_traces import APP, COLLECTOR, WORKER, start_trace, stretches

MONITOR = (
    "monitor contention with owner loader (701) at void {}(int)(Prefs.java:3) waiters=0 "
    "blocking from int com.example.Prefs.load()(Prefs.java:9)"
)


def side(step=None, *, later=None, edit=str, mapping=None, package=APP):
    texts = (edit(start_trace(step, stretch, later)) for stretch in stretches())
    traces = (read_traces(text.encode(), "trace").traces[0] for text in texts)
    return [[app_view(trace, package, mapping)] for trace in traces]


def within(name, step):
    def nested(script):
        with script.section(name):
            step(script)

    return nested


def sleep(script):
    script.sleep(20)


def beside(tid, name, ms):
    """The main thread sleeps until another has finished a section."""

    def step(script):
        with script.asleep(waker=tid), script.section(name, tid):
            script.run(ms)

    return step


@pytest.fixture(scope="module")
def before():
    return side()


@pytest.mark.parametrize(
    ("step", "cause", "words"),
    [
        (lambda it: it.run(20), "self_time", "the main thread runs for 34.9 ms in Settings.load"),
        (sleep, "self_time", "the main thread sleeps for 19.9 ms in Settings.load"),
        (lambda it: it.preempted(20), "cpu_wait", "(the lab's noise: backupd had it)"),
        (lambda it: it.preempted(20, WORKER), "cpu_wait", "(the thread loader had it)"),
        (lambda it: it.read(20), "io", "waits for the disk for 24.9 ms in Settings.load, not 4.9"),
        (lambda it: it.read(20, io_wait=None), "io", "the kernel did not record"),
        (lambda it: it.call(20), "binder", "(served by system_server)"),
        (lambda it: it.call(20, flags=0x11), "self_time", "sleeps"),
        (
            within(MONITOR.format("com.example.Prefs.save"), sleep),
            "lock",
            "(held by the thread loader in Prefs.save)",
        ),
        (
            within(
                "Lock contention on Region lock (owner tid: 701)", lambda it: it.sleep(20, WORKER)
            ),
            "lock",
            "loader",
        ),
        (within("GC: Wait For Completion Alloc", sleep), "gc", "garbage collection"),
        (beside(COLLECTOR, "Background concurrent copying GC", 20), "gc", "garbage collection"),
        (within("VerifyClass a.Big", lambda it: it.run(20)), "class_loading", "(mostly a.Big)"),
        (within("Lcom/a/Big;", lambda it: it.run(20)), "class_loading", "(mostly com.a.Big)"),
    ],
)
def test_extra_time_is_put_down_to_its_cause(before, step, cause, words):
    found = blame(before, side(step))
    [top] = [suspect for suspect in found.suspects if suspect.added_ms]
    assert (top.path[1:], top.cause) == (("activityStart", "Settings.load"), cause)
    assert words in top.sentence
    assert top.added_ms == pytest.approx(20, abs=0.5)
    assert top.is_noise == ("noise" in words)
    assert found.explained_pct > 95


def test_the_same_build_has_no_suspect_and_its_time_adds_up(before):
    found = blame(*([*map(only_starts, it)] for it in (before, before[::-1])))
    assert found.is_clean
    times = {it.activity: round(it.after_ms) for it in found.main_thread if it.after_ms > 0.5}
    assert times == {"running": 75, "io": 5, "binder": 10, "sleeping": 10}


def test_a_new_section_that_waits_is_blamed_for_the_wait_and_only_once(before):
    found = blame(before, side(within("Cache.open", lambda it: it.read(20))))
    assert [(it.path[-1], it.cause) for it in found.suspects] == [("Cache.open", "io")]


def test_a_wait_that_is_scattered_is_named_at_the_span_above(before):
    def scattered(script):
        for name in "abcdefghijklmnopqrstuvwxyz":
            within(name, lambda it: it.read(0.4))(script)

    [top] = blame(before, side(scattered)).suspects
    assert (top.path[-1], top.cause, round(top.added_ms)) == ("Settings.load", "io", 10)


def test_a_wait_that_only_moved_is_no_suspect():
    old, new = (side(within(name, lambda it: it.read(20))) for name in ("old", "new"))
    assert blame(old, new).suspects == ()


def test_sleep_for_another_thread_is_that_threads_doing():
    found = blame(*(side(beside(WORKER, "parse", ms)) for ms in (10, 30)))
    assert [(it.path, round(it.added_ms)) for it in found.suspects] == [(("parse",), 20)]


def test_what_follows_the_first_frame_is_blamed_but_not_for_the_start(before):
    after = side(later=lambda it: it.read(20))
    assert blame(before, after).suspects[0].path == ("idle handler",)
    assert blame(*([*map(only_starts, it)] for it in (before, after))).is_clean


def test_a_scenario_with_no_start_and_no_sections_is_split_too():
    def bare(text):
        return re.sub(r".*tracing_mark_write: .\|(700|500\|launching).*\n", "", text)

    [top] = blame(side(edit=bare), side(lambda it: it.read(20), edit=bare)).suspects
    assert top.cause == "io"
    assert "outside any trace section" in top.sentence


def test_a_lock_is_told_without_scheduling_and_its_holder_is_restored(tmp_path):
    def unscheduled(text):
        return re.sub(r".* sched_\w+: .*\n", "", text)

    (tmp_path / "mapping.txt").write_text("com.example.Prefs -> a.b:\n    void save(int) -> c\n")
    mapping, step = read_mapping(tmp_path / "mapping.txt"), within(MONITOR.format("a.b.c"), sleep)
    found = blame(side(edit=unscheduled), side(step, edit=unscheduled, mapping=mapping))
    assert found.suspects[0].detail == "held by the thread loader in Prefs.save"
    assert found.main_thread == ()


def test_sides_that_were_recorded_differently_get_no_false_wait(before):
    unscheduled = side(edit=lambda text: re.sub(r".* sched_\w+: .*\n", "", text))
    found = blame(unscheduled, before)
    assert found.suspects == ()
    assert "not recorded alike" in found.warnings[0]
    found = blame(before, unscheduled[:2] + before[2:])
    assert (found.suspects, found.measured_iterations) == ((), 8)
