import io
from functools import cache

import numpy as np
import pytest

from analysis.blame.call_stacks.profiles.ranking import blame_profiles
from analysis.blame.call_stacks.profiles.table import ProfiledSide
from analysis.blame.findings import Cause
from analysis.errors import BadInput
from analysis.formats.r8.mapping import read_mapping
from analysis.formats.simpleperf.reader import read_profile
from analysis.reports.blame.html import render_blame
from benchmarks import profile_blame
from tests.profiles import PACKAGE, profiles

LOAD = ".App.onCreate;.Settings.load"
IDLE = "android.os.MessageQueue.nativePollOnce;android::Looper::pollOnce(int);__epoll_pwait!"
APP = {
    ".App.onCreate": 40,
    f"{LOAD};com.google.gson.Gson.fromJson": 20,
    ".Main.onCreate;android.view.LayoutInflater.inflate": 80,
    ".Main.onCreate;.List.bind": 10,
    ".Main.onCreate;.List.bind;.Row.format": 16,
    ".Main.onCreate;.List.bind;.Row.measure": 16,
    "android.view.Choreographer.doFrame;android.view.View.draw": 60,
    "worker-1: java.lang.Thread.run;.Sync.run": 30,
    IDLE: 100,
}


def side(stacks, seed, count=10, mapping=None, **options):
    found = ProfiledSide(mapping and read_mapping(io.BytesIO(mapping.encode())))
    for content in profiles(stacks, seed, count, **options):
        found.add(read_profile(content, "a.trace"))
    return found


@cache
def before():
    return side(APP, seed=1)


def blamed(changes, without=()):
    stacks = {stack: ms for stack, ms in (APP | changes).items() if stack not in without}
    return blame_profiles(before(), side(stacks, seed=2))


def named(found):
    return [(it.path[-1].removeprefix(PACKAGE), it.cause) for it in found.suspects]


@pytest.mark.parametrize(
    ("below", "cause"),
    [
        ("com.google.gson.Gson.fromJson", Cause.SELF_TIME),
        ("java.io.FileInputStream.read;read!", Cause.IO),
        ("java.net.SocketInputStream.read;read!", Cause.SELF_TIME),
        ("art::Monitor::Lock(art::Thread*);syscall!", Cause.LOCK),
        ("java.lang.Thread.sleep;art::Monitor::Wait(art::Thread*);syscall!", Cause.SELF_TIME),
        ("android.os.BinderProxy.transact;__ioctl!", Cause.BINDER),
        ("art::gc::Heap::WaitForGcToComplete();pthread_cond_wait!", Cause.GC),
        ("java.lang.ClassLoader.loadClass", Cause.CLASS_LOADING),
        ("android.os.BinderProxy.transact;preempt_schedule_irq!", Cause.CPU_WAIT),
        (".Settings$$ExternalSyntheticLambda0.run", Cause.SELF_TIME),
        ("okio.Buffer.read;inflate@libokio.so", Cause.SELF_TIME),
    ],
)
def test_the_deepest_own_frame_is_named_with_the_cause_beneath_it(below, cause):
    stack = f"{LOAD};{below}"
    found = blamed({stack: APP.get(stack, 0) + 40})

    assert named(found) == [(".Settings.load", cause)]
    assert found.suspects[0].added_ms == pytest.approx(40, abs=5)
    assert found.paths[found.suspects[0].index].path == found.suspects[0].path


def test_the_sentence_gives_the_method_its_activity_and_both_times():
    before, after = (side(APP | {f"{LOAD};read!": ms}, seed=1) for ms in (10, 70))
    sentence = blame_profiles(before, after).sentence

    assert sentence.startswith("Top suspect: Settings.load waits for the disk for 7")
    assert "ms, not 10" in sentence


def test_the_apps_own_native_code_is_named():
    found = blamed({f"{LOAD};parse(char*)@libchat.so;std::sort(int*)@libchat.so": 40})

    assert named(found) == [("parse(char*)", Cause.NEW)]


def test_a_caller_is_named_when_all_that_it_calls_grew_alike():
    twice = {stack: 2 * ms for stack, ms in APP.items() if ".List.bind" in stack}

    assert named(blamed(twice)) == [(".List.bind", Cause.SELF_TIME)]


def test_a_new_method_is_named_and_not_its_many_small_callees():
    found = blamed({f".App.onCreate;.Ads.start;.Ads.step{n}": 4 for n in range(10)})

    assert named(found) == [(".Ads.start", Cause.NEW)]


def test_two_slow_methods_are_both_named_the_worse_first():
    found = blamed({f"{LOAD};fsync!": 25, ".Main.onCreate;.List.bind;.Row.format": 66})

    assert named(found) == [(".Row.format", Cause.SELF_TIME), (".Settings.load", Cause.IO)]


def test_a_library_that_starts_itself_is_named_by_its_entry():
    found = blamed({"androidx.startup.AppInitializer.init;io.ads.Init.create;io.ads.Db.open": 40})

    assert named(found) == [("io.ads.Init.create", Cause.NEW)]


def test_growth_in_android_itself_is_not_put_on_the_app():
    found = blamed({"android.view.Choreographer.doFrame;android.view.View.draw": 110})

    assert found.suspects[0].sentence.endswith("outside the app's code, in View.draw")


def test_background_work_is_named_on_any_thread_of_a_pool_and_adds_nothing():
    moved = {"worker-2: java.lang.Thread.run;.Sync.run": 80}
    found = blamed(moved, without=["worker-1: java.lang.Thread.run;.Sync.run"])

    assert named(found) == [(".Sync.run", Cause.SELF_TIME)]
    assert (found.suspects[0].added_ms, found.suspects[0].path[0]) == (0, "worker-N")


@pytest.mark.parametrize(
    ("changes", "without"),
    [
        ({}, ()),
        ({IDLE: 900, "worker-1: .Sync.run;java.lang.Object.wait!": 900}, ()),
        ({stack: 1.15 * ms for stack, ms in APP.items()}, ()),
        ({".App.onCreate;.Prefs.read": 20}, [f"{LOAD};com.google.gson.Gson.fromJson"]),
        ({".App.onCreate;.Injector.build": 30, ".App.onCreate": 10}, ()),
        ({".Application.onCreate": 40}, [".App.onCreate"]),
    ],
    ids=["same", "a longer recording", "a slower phone", "renamed", "not inlined", "root renamed"],
)
def test_a_harmless_change_names_no_method(changes, without):
    assert blamed(changes, without).suspects == ()


def test_stacks_that_never_recur_neither_make_nor_hide_a_rise():
    def build(name, ms, seed):
        rare = {f".Main.onCreate;android.view.View.{name}{n}": 10 for n in range(8)}
        return side(APP | rare | {".App.onCreate": ms}, seed)

    found = blame_profiles(build("a", 40, 1), build("b", 100, 2))

    assert named(found) == [(".App.onCreate", Cause.SELF_TIME)]
    assert found.suspects[0].added_ms == pytest.approx(60, abs=10)


def test_many_samples_in_few_iterations_prove_nothing():
    sides = side(APP, 1, count=2), side(APP | {f"{LOAD};read!": 400}, 2, count=2)
    found = blame_profiles(*sides)

    assert not found.suspects
    assert found.sentence.startswith("No suspect: a test needs 3 iterations a side")
    assert found.leads[0].path[-1] == f"{PACKAGE}.Settings.load"


def test_one_stalled_iteration_names_no_method():
    after = side(APP, 2, count=9)
    after.add(read_profile(profiles(APP | {f"{LOAD};fsync!": 2000}, 3, 1)[0], "a.trace"))

    assert blame_profiles(before(), after).suspects == ()


def test_each_builds_mapping_restores_its_own_names():
    def build(name, ms, seed, restored):
        mapping = f"{PACKAGE}.Settings -> {name}:\n    void load() -> a\n"
        stacks = {".App.onCreate": 200, f".App.onCreate;void {name}.a(int)": ms}
        return side(stacks, seed, mapping=mapping if restored else None)

    restored, raw = (
        blame_profiles(build("a.b", 20, 1, it), build("c.d", 120, 2, it)) for it in (True, False)
    )

    assert (named(restored), restored.warnings) == ([(".Settings.load", Cause.SELF_TIME)], ())
    assert named(raw) == [(".App.onCreate", Cause.SELF_TIME)]
    assert "--after-mapping" in raw.warnings[0]


def test_waits_that_only_one_side_recorded_are_not_blamed():
    stacks = APP | {f"{LOAD};read!": 60}
    found = blame_profiles(side(stacks, 1, with_off_cpu=False), side(stacks, 2))

    assert not found.suspects
    assert "--trace-offcpu" in found.warnings[0]


def test_a_profile_of_cycles_is_refused():
    with pytest.raises(BadInput, match="counts cpu-cycles, not time"):
        side(APP, 1, event="cpu-cycles", with_off_cpu=False)


def test_the_flame_graph_marks_the_suspect_and_escapes_names():
    page = render_blame(blamed({f"{LOAD};.Settings.<init>": 40}))

    assert 'aria-label="Differential flame graph"' in page
    assert 'class="pg-red pg-heat-4 pg-suspect"' in page
    assert "Settings.&lt;init&gt;" in page
    assert "nativePollOnce" not in page


@pytest.mark.parametrize("cause", [Cause.NEW, Cause.BINDER])
def test_a_fault_planted_in_the_real_profile_is_found(corpus, cause):
    path, random = corpus / profile_blame.PROFILE, np.random.default_rng(0)
    slower, method = profile_blame.planted(path, False, cause, 0.15, random)
    profiles = profile_blame.real_profile(path, False), slower
    found = blame_profiles(*(profile_blame.played(it, random) for it in profiles))

    assert [(it.path[-1], it.cause) for it in found.suspects] == [(method, cause)]
