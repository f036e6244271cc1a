"""A trace that cannot be recorded, copied or saved costs the explanation, and never the commit."""

from dataclasses import replace

import pytest

from analysis.traces.readers import read_traces
from devices.agent.measurement.jetpack import is_tracing_failure
from devices.protocol.faults import LabFault
from devices.virtual.faults import PhoneFault
from devices.virtual.models import find_model
from tests.rig import COLD_START, EXPLAINED, scenario, verdicts

SLOW_START = {"slow": {"cold_start": 30}}
MACRO = {"style": "macrobenchmark"}
SEARCH = scenario("search", "ChatBenchmark")


@pytest.mark.parametrize("sdk", [29, 34])
def test_a_start_is_traced_from_its_beginning_with_or_without_perfetto_s_own_wait(rig, sdk):
    phone = rig.lab.add(replace(find_model("pixel6"), sdk=sdk))
    rig.judge(phone, 'record = "always"\n' + COLD_START)
    trace = rig.evidence / "cold_start/after-recording/trace.perfetto-trace"
    assert read_traces(trace.read_bytes(), "t").span_count
    assert any("--background-wait" in command for command in phone.commands) == (sdk == 34)


def test_a_phone_that_cannot_trace_keeps_its_verdict_and_its_video(rig):
    phone = rig.lab.add("pixel6")
    phone.remove_program("perfetto")
    comparison = rig.judge(phone, EXPLAINED + COLD_START, after=SLOW_START)
    assert comparison.verdict == "regressed"
    assert any("Perfetto did not start" in it for it in comparison.conditions[0].warnings)
    assert (rig.evidence / "cold_start/before-recording/screen.mp4").exists()
    assert not (rig.evidence / "cold_start/after-trace-2").exists()


def test_a_benchmark_s_trace_that_cannot_be_pulled_costs_no_sample(rig):
    phone = rig.lab.add("pixel6")
    phone.inject(PhoneFault.CUT_OUTPUT, matching="iter000")
    comparison = rig.judge(phone, SEARCH, MACRO, MACRO)
    assert verdicts(comparison) == {"search": "unchanged"}
    assert any("could not be copied" in it for it in comparison.conditions[0].warnings)


def test_a_block_whose_trace_the_phone_could_not_save_is_repeated(rig):
    phone = rig.lab.add("pixel6")
    phone.fail_to_save_traces(1)
    comparison = rig.judge(phone, SEARCH, MACRO, MACRO)
    assert (comparison.verdict, comparison.conditions[0].discarded_blocks) == ("unchanged", 1)
    phone.fail_to_save_traces(3)
    with pytest.raises(LabFault, match=r"cannot record or save .* Bad address"):
        rig.judge(phone, SEARCH, MACRO, MACRO)


@pytest.mark.parametrize(
    ("headline", "is_the_phone_s"),
    [
        ("java.lang.IllegalStateException: Perfetto tracing failed to start.", True),
        ("java.lang.IllegalStateException: Error: did not detect tracing on after 5000 ms", True),
        ("java.io.FileNotFoundException: /sdcard/A_b_iter000.perfetto-trace: open failed", True),
        ("java.lang.IllegalArgumentException: Unable to read any metrics during benchmark", False),
        ("java.lang.AssertionError: the Perfetto tab is missing", False),
    ],
)
def test_only_the_recorder_s_own_failures_are_the_phone_s(headline, is_the_phone_s):
    assert is_tracing_failure(headline) == is_the_phone_s
