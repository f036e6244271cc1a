"""Compiles the Java harness, runs it on a desktop JVM, and reads what it wrote."""

import json
import os
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from analysis.formats.telemetry import read_telemetry
from devices.mock.bundle import with_stubs
from devices.mock.threads import serving
from devices.suite.schema import FLAG_PREFIX

HERE = Path(__file__).parent
HARNESS = HERE.parents[2] / "deploy" / "android" / "src"


@pytest.fixture(scope="module")
def classes(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")

    def compile_to(name, sources, *options):
        javac = [program("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder / name]
        subprocess.run([*javac, *options, *sources], check=True)

    strict = ["--release", "8", "-Xlint:all,-options", "-Werror"]
    compile_to("harness", HARNESS.rglob("*.java"), *strict)
    compile_to("app", HERE.rglob("*.java"), "-cp", folder / "harness")
    (folder / "platform").mkdir()
    (folder / "app" / "android").rename(folder / "platform" / "android")
    return folder


@pytest.fixture
def java(program, classes, tmp_path):
    def run(journey, *, on=True, android=False, check=True, **arguments):
        folders = ["harness", "app", "platform"] if android else ["harness", "app"]
        path = os.pathsep.join(str(classes / folder) for folder in folders)
        if on:
            arguments.setdefault("output", tmp_path / "out")
        words = [f"pacegate.{key}={value}" for key, value in arguments.items()]
        command = [program("java"), "-XX:TieredStopAtLevel=1", "-cp", path, "Journeys", journey]
        done = subprocess.run([*command, *words], capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode == 0) == check, done.stderr
        return done

    return run


@pytest.fixture
def written(tmp_path):
    return lambda: read_telemetry((tmp_path / "out" / "telemetry.jsonl").read_bytes(), "telemetry")


def parents(telemetry):
    names = {part.id: part.name for part in (*telemetry.iterations, *telemetry.spans)}
    return Counter((span.name, names[span.parent]) for span in telemetry.spans)


def test_the_loop_gives_a_sample_per_iteration_and_none_per_warmup(java, written):
    ids = java("chat", warmups=2, iterations=3).stdout.split()

    telemetry = written()
    assert [it.warmup for it in telemetry.iterations] == [True, True, False, False, False]
    assert [it.id for it in telemetry.iterations] == ids
    assert len(set(ids)) == 5
    samples = {samples.metric: samples for samples in telemetry.samples()}
    assert set(samples) == {"duration", "step:load", "step:render", "rows"}
    assert len(samples["duration"].values) == 3
    assert min(samples["step:load"].values) >= 2
    assert telemetry.iterations[0].metadata == {"account": "7"}
    assert (telemetry.calls[0].input, telemetry.calls[0].output) == ([2], 4)
    assert parents(telemetry) == {
        ("load", "open_chat"): 5,
        ("parse", "load"): 5,
        ("draw", "open_chat"): 5,
    }


def test_threads_lose_nothing_and_keep_their_own_nesting(java, written):
    java("threads", iterations=2)

    telemetry = written()
    expected = {("all", "sync"): 2}
    for worker in (f"worker{number}" for number in range(8)):
        expected |= {(worker, "all"): 2, (f"{worker}.item", worker): 400}
    assert parents(telemetry) == expected
    assert len({span.id for span in telemetry.spans}) == len(telemetry.spans)
    assert len(telemetry.calls) == 3200
    assert [len(iteration.steps) for iteration in telemetry.iterations] == [1600, 1600]


def test_a_test_that_throws_fails_its_iteration_and_ends_the_loop(java, written):
    done = java("failsAfterStopping", iterations=5, check=False)

    assert "AssertionError: not delivered" in done.stderr
    assert [iteration.status for iteration in written().iterations] == ["ok", "failed"]
    assert [len(samples.values) for samples in written().samples()] == [1, 1]


def test_only_a_stopped_scenario_is_a_sample(java, written):
    java("endings")

    telemetry = written()
    assert [(it.name, it.status) for it in telemetry.iterations] == [
        ("refused", "failed"),
        ("left", "abandoned"),
        ("restarted", "abandoned"),
        ("restarted", "ok"),
        ("forgotten", "abandoned"),
    ]
    assert telemetry.iterations[0].metadata == {"reason": "no network"}
    assert [samples.scenario for samples in telemetry.samples()] == ["restarted"]
    assert telemetry.spans[0].end_ns == telemetry.iterations[-1].end_ns


def test_any_value_becomes_strict_json(java, written, tmp_path):
    java("awkwardValues")

    for line in (tmp_path / "out" / "telemetry.jsonl").read_text("utf-8").splitlines():
        json.loads(line, parse_constant=pytest.fail)
    telemetry = written()
    assert telemetry.iterations[0].name == '"\\\n\0\u2028é😀'
    assert [(metric.name, metric.value) for metric in telemetry.metrics] == [("tiny", 1e-9)]
    assert [(call.input, call.output) for call in telemetry.calls] == [
        (["NaN", 1.5], 2**63 - 1),
        ("?", None),
        (["(nested too deeply)"], {"1": True}),
    ]


def test_nothing_is_written_while_any_scenario_is_timed(java, written):
    assert java("watchesTheFile").stdout.split() == ["false"]
    assert [iteration.name for iteration in written().iterations] == ["outer", "inner"]


def test_when_off_a_test_runs_once_and_writes_nothing(java, tmp_path):
    assert java("chat", on=False, android=True, iterations=5).stdout == "\n"
    assert not list(tmp_path.iterdir())


def test_when_off_calls_allocate_nothing(java):
    assert java("allocations", on=False).stdout.split() == ["0"]


def test_on_android_spans_are_balanced_trace_sections_and_memory_is_measured(java, written):
    markers = java("sections", android=True).stdout.split()

    assert markers == ["B|outer", "S|request|1", "B|" + "x" * 127, "F|request|1", "E", "E"]
    assert parents(written()).keys() >= {("request", "outer"), ("x" * 200, "outer")}
    assert [(metric.name, metric.value, metric.unit) for metric in written().metrics] == [
        ("memory_pss", 90000, "KB"),
        ("memory_java_heap", 12000, "KB"),
    ]


def test_the_agents_settings_override_the_apps_own(java):
    given = java("settings", mock_url="http://127.0.0.1:8787", **{"flag.new_list": "true"})

    assert given.stdout.splitlines() == ["true true", "http://127.0.0.1:8787", "sustained true"]
    assert java("settings", on=False).stdout.splitlines() == [
        "false true",
        "https://api.example.com",
    ]


def test_the_loop_resets_the_real_mock_server(java, written):
    stub = {"request": {"url": "/"}, "response": {"status": 200}}
    with serving(with_stubs(None, [stub], "suite")) as port:
        java("chat", iterations=2, mock_url=f"http://127.0.0.1:{port}")

    assert len(written().iterations) == 2


def test_an_unreachable_mock_server_fails_the_test_before_any_timing(java, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = java("chat", mock_url=f"http://127.0.0.1:{deaf.getsockname()[1]}", check=False)

    assert "cannot be reached" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_folder_that_cannot_be_written_fails_the_test(java, tmp_path):
    (tmp_path / "out").touch()

    assert "telemetry.jsonl" in java("chat", check=False).stderr


def test_the_compiled_harness_holds_the_prefix_that_the_check_of_flags_looks_for(classes):
    prefix = FLAG_PREFIX.encode()
    compiled = (classes / "harness/dev/pacegate/harness/Settings.class").read_bytes()
    assert len(prefix).to_bytes(2) + prefix in compiled
