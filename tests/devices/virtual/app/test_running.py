"""Runs the virtual app on the simplest phone that offers its surroundings."""

import json
import socket
import statistics
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from random import Random
from urllib.request import Request, urlopen

import pytest

from analysis.formats.instrumentation import parse_instrumentation
from analysis.formats.samples.reader import read_samples
from analysis.formats.telemetry import read_telemetry
from devices.mock.bundle import with_stubs
from devices.mock.threads import serving
from devices.suite.reader import read_suite
from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.app.instrumentation import run_instrumentation
from devices.virtual.app.journeys import JOURNEYS
from devices.virtual.app.runtime import StartOutcome, load_app

REAL_APK = Path(find_spec("uiautomator2").origin).parent / "assets" / "app-uiautomator.apk"
TESTED = ["open_chat", "send_message", "search", "scroll_feed"]


class Phone:
    def __init__(self):
        self.random = Random(1)
        self.data, self.files, self.logged, self.markers = {}, {}, [], []
        self.clock_ns, self.live_calls, self.battery, self.pace = 10**12, 0, 80, 1.0

    def prop(self, name):
        return {"ro.product.model": "Pixel 4a", "ro.build.version.sdk": "33"}.get(name, "")

    def battery_pct(self):
        return self.battery

    def reset_and_compile(self, *, by_profile):
        return by_profile

    def kills_app(self):
        return True

    def copies_trace(self):
        return True

    def slowness(self):
        return self.pace

    def noise(self):
        return 0.0

    def now_ns(self):
        return self.clock_ns

    def spend(self, duration_ns):
        self.clock_ns += duration_ns

    def write_file(self, path, content):
        if not path.startswith("/out/"):
            raise PermissionError(13, "Permission denied")
        self.files[path.removeprefix("/out/")] = content

    def log(self, priority, tag, message, buffer="main"):
        self.logged.append((buffer, message))

    def trace(self, at_ns, marker):
        self.markers.append((at_ns, marker))

    def sample(self, stretches):
        pass

    def connect(self, port):
        return socket.create_connection(("127.0.0.1", port))

    def call_live_host(self):
        self.live_calls += 1
        return False


class Installed:
    def __init__(self, folder, **options):
        write_app(folder, AppOptions(**options))
        self.app, self.tests = load_app(folder / "app.apk"), load_app(folder / "tests.apk")
        self.suite = read_suite(folder / "pacegate.toml")
        self.phone = Phone()

    def instrument(self, arguments):
        output = "".join(run_instrumentation(self.tests, self.app, arguments, self.phone))
        return parse_instrumentation(output)

    def run(self, scenario, **settings):
        settings = {"output": "/out", "warmups": 4, "iterations": 5} | settings
        arguments = {f"pacegate.{key}": str(value) for key, value in settings.items()}
        selected = {"class": self.suite.scenarios[scenario].test, "additionalTestOutputDir": "/out"}
        return self.instrument(arguments | selected)

    def start(self, kind="cold", link=None, extras=None):
        return self.app.start(kind, link, extras or {}, self.phone)

    def telemetry(self):
        return read_telemetry(self.phone.files["telemetry.jsonl"], "telemetry")

    def durations_ms(self, scenario, **settings):
        self.run(scenario, **settings)
        return next(it.values for it in self.telemetry().samples() if it.metric == "duration")

    def report(self):
        return read_samples(self.phone.files[f"{self.tests.apk.package}-benchmarkData.json"], "it")


@pytest.fixture
def install(tmp_path):
    return lambda **options: Installed(tmp_path, **options)


def statuses(run):
    return [(test.name, test.status) for test in run.tests]


@pytest.mark.parametrize("scenario", TESTED)
@pytest.mark.parametrize("pct", [25, -60])
def test_a_slowdown_is_that_share_of_the_whole_duration(install, scenario, pct):
    app = install(slow={scenario: pct})
    app.phone.pace = 2.0

    expected_ms = JOURNEYS[scenario].nominal_ms * 2 * (1 + pct / 100)
    assert app.durations_ms(scenario) == pytest.approx([expected_ms] * 5, rel=0.003)


@pytest.mark.parametrize("scenario", TESTED)
def test_a_slowdown_lies_in_one_leaf(install, scenario):
    def leaves_ms(app):
        app.run(scenario, iterations=40)
        spans = [
            span for span in app.telemetry().spans if not span.name.startswith(("GET", "POST"))
        ]
        parents = {span.parent for span in app.telemetry().spans}
        totals = Counter()
        for span in (span for span in spans if span.id not in parents):
            totals[span.name] += (span.end_ns - span.start_ns) / 1e6 / 44
        return totals

    added_ms = leaves_ms(install(slow={scenario: 25})) - leaves_ms(install())

    assert [name for name, ms in added_ms.items() if ms > 3] == [JOURNEYS[scenario].hot_spot]


def test_a_flag_slows_a_scenario_only_while_it_is_on(install):
    app = install(slow_flags={"new_list": {"search": 50}})

    off, on = (app.durations_ms("search", **{"flag.new_list": it})[0] for it in ("false", "true"))

    assert on / off == pytest.approx(1.5, rel=0.001)


def test_the_first_iterations_of_a_process_are_slower_and_noisy_ones_scatter(install):
    app = install(noisy={"search"})

    first, second, *_, last = app.durations_ms("open_chat", warmups=0)
    noisy = app.durations_ms("search", iterations=30)

    assert first > 1.2 * second > 1.2 * last
    assert statistics.stdev(noisy) / statistics.mean(noisy) > 0.15


def test_telemetry_holds_steps_nested_spans_calls_and_memory(install):
    app = install()

    run = app.run("open_chat")

    telemetry = app.telemetry()
    assert (run.complete, statuses(run)) == (True, [("open_chat", "passed")])
    assert {it.metric for it in telemetry.samples()} >= {"step:load", "memory_pss"}
    parts = {part.id: part for part in (*telemetry.iterations, *telemetry.spans)}
    assert len(parts) == 9 + len(telemetry.spans)
    for span in telemetry.spans:
        parent = parts[span.parent]
        assert parent.start_ns <= span.start_ns < span.end_ns <= parent.end_ns
    assert [call.output for call in telemetry.calls] == ["1 hour ago"] * 9


def test_trace_markers_are_in_order_and_balanced(install):
    app = install()

    app.run("open_chat")

    times, markers = zip(*app.phone.markers, strict=True)
    kinds = Counter(marker[0] for marker in markers)
    assert list(times) == sorted(times)
    assert kinds["B"] == kinds["E"] > 0
    assert kinds["S"] == kinds["F"] > 0


def test_tests_can_be_listed_without_running_and_selected_by_class(install):
    app = install(crash={"search"})

    listed = app.instrument({"log": "true"})
    missing = app.instrument({"class": "org.Nothing#here"})

    assert statuses(listed) == [(name, "passed") for name in TESTED]
    assert not app.phone.markers
    assert "ClassNotFoundException: org.Nothing" in missing.tests[0].stack


def test_a_crash_ends_the_run_and_reaches_the_crash_buffer(install):
    app = install(crash={"send_message"})

    run = app.instrument({})

    assert run.ending == "crashed"
    assert statuses(run) == [("open_chat", "passed"), ("send_message", "failed")]
    assert ("crash", "FATAL EXCEPTION: main") in app.phone.logged


def test_an_anr_ends_the_run(install):
    run = install(anr={"search"}).run("search")

    assert "keyDispatchingTimedOut" in run.error
    assert statuses(run) == [("search", "unfinished")]


def test_a_failed_assertion_fails_one_test_and_gives_no_sample(install):
    app = install(fail={"open_chat"})

    run = app.run("open_chat", warmups=0)

    assert (run.complete, statuses(run)) == (True, [("open_chat", "failed")])
    assert app.telemetry().samples() == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"output": "/system"}, "Permission denied"), ({"iterations": "many"}, "not a count")],
)
def test_arguments_that_the_harness_cannot_use_fail_the_test(install, settings, message):
    assert message in install().run("search", **settings).tests[0].stack


def test_scenarios_fail_until_the_setup_test_has_logged_in(install):
    app = install(needs_login=True)

    assert "Not logged in" in app.run("search").tests[0].stack
    app.instrument({"class": app.suite.setup})
    assert statuses(app.run("search")) == [("search", "passed")]


def test_the_suites_mocks_answer_every_call_but_a_planted_one(install):
    app = install(unmocked={"search"})

    with serving(with_stubs(None, app.suite.mocks.stubs, "suite")) as port:
        url = f"http://127.0.0.1:{port}"
        app.start(extras={"pacegate.mock_url": url})
        runs = [app.run(name, warmups=1, iterations=1, mock_url=url) for name in TESTED]
        with urlopen(Request(f"{url}/__pacegate__/drain", method="POST")) as answer:
            log = [json.loads(line) for line in answer]

    assert [run.tests[0].status for run in runs] == ["passed"] * 4
    assert {request["iteration"] for request in log} == set(range(9))
    assert [it["url"].rpartition("/")[2] for it in log if not it["matched"]] == ["avatar"] * 2


def test_a_refused_live_call_does_not_stop_the_app(install):
    app = install(live_call={"search"})

    app.run("open_chat")
    run = app.run("search")

    assert (statuses(run), app.phone.live_calls) == ([("search", "passed")], 9)


def test_a_plain_test_runs_once_and_writes_nothing(install):
    app = install(style="plain")

    assert app.run("search").seconds == pytest.approx(0.35, abs=0.01)
    assert app.phone.files == {}


@pytest.mark.parametrize(
    ("style", "metric", "count", "traces"),
    [("macrobenchmark", "scroll_feedSumMs", 10, 10), ("microbenchmark", "timeNs", 50, 0)],
)
def test_jetpack_tests_write_their_report(install, style, metric, count, traces):
    app = install(style=style)

    run = app.run("scroll_feed")

    assert statuses(run) == [("scroll_feed", "passed")]
    assert {it.metric: len(it.values) for it in app.report().samples}[metric] == count
    assert sum(name.endswith(".perfetto-trace") for name in app.phone.files) == traces


@pytest.mark.parametrize("style", ["macrobenchmark", "microbenchmark"])
def test_jetpack_refuses_a_bad_setup_unless_told_not_to(install, style):
    app = install(style=style, debuggable=True)
    app.phone.battery = 20

    refused = app.run("search")
    waived = app.instrument(
        {
            "androidx.benchmark.suppressErrors": "DEBUGGABLE,LOW-BATTERY",
            "additionalTestOutputDir": "/out",
        }
    )

    assert "ERRORS (not suppressed): LOW-BATTERY DEBUGGABLE" in refused.tests[0].stack
    assert statuses(waived) == [(name, "passed") for name in TESTED]


def test_a_macrobenchmark_outlives_the_app(install):
    app = install(style="macrobenchmark", anr={"search"})

    run = app.run("search")

    assert app.tests.measured_package == app.app.apk.package
    assert (run.complete, statuses(run)) == (True, [("search", "failed")])
    assert any(message.startswith("ANR in dev.pacegate.chat") for _, message in app.phone.logged)


def test_starts_are_ordered_by_how_much_is_left_to_do(install):
    app = install(slow={"cold_start": 10})

    cold, warm, hot = (app.start(kind).total_ms for kind in ("cold", "warm", "hot"))

    assert cold == round(JOURNEYS["cold_start"].nominal_ms * 1.1)
    assert app.start(link="pacegate://chat/1").total_ms > cold > warm > hot


@pytest.mark.parametrize(
    ("options", "crashed"),
    [
        ({"crash": {"cold_start"}}, True),
        ({"anr": {"cold_start"}}, False),
        ({"slow_start": True}, False),
    ],
)
def test_a_start_that_goes_wrong_has_no_time(install, options, crashed):
    assert install(**options).start() == StartOutcome(total_ms=None, crashed=crashed)


def test_a_real_apk_starts_and_takes_memory():
    app = load_app(REAL_APK)

    pss_kb, heap_kb = app.memory(Phone())

    assert 300 <= app.start("cold", None, {}, Phone()).total_ms <= 600
    assert pss_kb > heap_kb > 0
