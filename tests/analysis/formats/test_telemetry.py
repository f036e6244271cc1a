import json

import pytest

from analysis.errors import BadInput
from analysis.formats.samples.reader import read_samples
from analysis.formats.telemetry import read_telemetry

MS = 1_000_000


def iteration(ms=5, **fields):
    return {"type": "scenario", "name": "chat", "start_ns": MS, "end_ns": (1 + ms) * MS} | fields


def metric(name, value, **fields):
    return {"type": "metric", "scenario": "chat", "name": name, "value": value} | fields


def step(name, start_ms, end_ms):
    return {"name": name, "start_ns": start_ms * MS, "end_ns": end_ms and end_ms * MS}


def encode(*lines):
    return "\n".join(map(json.dumps, lines)).encode()


def samples(*lines):
    blocks = read_telemetry(encode(*lines), "t").samples()
    return {block.metric: (block.values, block.unit, block.explains) for block in blocks}


def test_durations_and_custom_metrics_gate_while_steps_and_memory_explain():
    steps = [step("load", 1, 2), step("load", 3, 5), step("never_ended", 5, None)]
    assert samples(
        iteration(steps=steps), metric("rows", 7), metric("memory_pss", 90, unit="MB")
    ) == {
        "duration": ((5,), "ms", False),
        "step:load": ((3,), "ms", True),
        "rows": ((7,), "", False),
        "memory_pss": ((90,), "MB", True),
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"warmup": True},
        {"status": "failed"},
        {"status": "timeout"},
        {"status": "Abandoned", "end_ns": None},
    ],
)
def test_only_a_measured_iteration_and_its_metrics_are_samples(fields):
    found = samples(
        metric("rows", 1, id="a"),
        iteration(99, id="a", steps=[step("load", 1, 2)], **fields),
        iteration(5, id=2),
        metric("rows", 2, id="2"),
        metric("rows", 3, id="never written"),
    )
    assert found == {"duration": ((5,), "ms", False), "rows": ((2,), "", False)}


@pytest.mark.parametrize("status", ["ok", "OK", "success", "Succeeded", "PASSED", None])
def test_any_word_for_success_is_ok(status):
    assert read_telemetry(encode(iteration(status=status)), "t").iterations[0].status == "ok"


def test_metrics_need_no_scenario_line():
    assert samples(metric("rows", 0, id="a")) == {"rows": ((0,), "", False)}


def test_spans_and_calls_are_kept_and_the_unknown_is_ignored():
    span = {"type": "span", "name": "db", "id": 1, "parent": None, "start_ns": 1, "end_ns": 2}
    call = {"type": "call", "name": "f", "input": [None], "output": {"a": 1}, "new": 1}
    telemetry = read_telemetry(encode({"type": "new"}, span, call), "t")
    assert [(span.id, span.parent) for span in telemetry.spans] == [("1", None)]
    assert [(call.input, call.output) for call in telemetry.calls] == [([None], {"a": 1})]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (iteration(-1), "line 2: chat ends before it starts"),
        (iteration(end_ns=None), "line 2: chat lacks start_ns or end_ns"),
        (iteration(name=None), "line 2: name is missing"),
        (metric("rows", True), "line 2: value is True"),
        (metric("rows", float("nan")), "line 2: a number is NaN"),
        (metric("rows", 1, unit="s"), "line 2: mixed units.* line 1"),
        ([1], "line 2 is not telemetry"),
    ],
)
def test_a_bad_line_is_named(line, message):
    with pytest.raises(BadInput, match=message):
        samples(metric("rows", 1), line)


def test_a_custom_metric_cannot_mix_into_the_duration():
    with pytest.raises(BadInput, match="Rename the metric"):
        samples(iteration(), metric("duration", 1, unit="ms"))


def test_an_import_says_how_many_iterations_were_lost():
    file = read_samples(
        encode(iteration(warmup=True), iteration(), iteration(status="failed")), "t"
    )
    assert file.format == "telemetry"
    assert "1 of 2 iterations" in file.warnings[0]
