import json
from contextlib import suppress
from statistics import mean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.formats.samples.reader import read_samples
from analysis.formats.samples.sample_file import NotSamples


def read(*documents):
    return read_samples("\n".join(map(json.dumps, documents)).encode(), "f")


def by_metric(file):
    return {block.metric: (block.values, block.unit) for block in file.samples}


def benchmark(name="start", **fields):
    return {"name": name, "className": "a.B", "metrics": {"timeNs": {"runs": [1, 2]}}} | fields


def poll(fps):
    return {"fps": fps, "ram": 100, "cpu": {"perName": {"UI": 20, "JS": 5}, "perCore": {"0": 99}}}


def test_jetpack_benchmarks_stay_apart_and_keep_their_names_in_any_company():
    benchmarks = {
        "a.B#start": benchmark(),
        "z.B#start": benchmark(className="z.B"),
        "a.B#start[mode=COLD]": benchmark("start[mode=COLD]", params={"mode": "COLD"}),
        "a.B#start[mode=HOT,n=1]": benchmark(params={"n": "1", "mode": "HOT"}),
    }
    together = read({"benchmarks": list(benchmarks.values())}).samples
    alone = [read({"benchmarks": [each]}).samples[0] for each in benchmarks.values()]
    assert [b.scenario for b in together] == [b.scenario for b in alone] == list(benchmarks)


def test_suppressed_errors_move_from_the_name_to_a_warning():
    file = read({"benchmarks": [benchmark("EMULATOR_LOW-BATTERY_GET_user")]})
    assert file.samples[0].scenario == "a.B#GET_user"
    assert "(EMULATOR, LOW-BATTERY)" in file.warnings[0]


def test_frames_are_reduced_to_percentiles_of_each_iteration():
    sampled = {"frameOverrunMs": {"runs": [list(range(10, -1, -1)), [], [-4]]}}
    assert by_metric(read({"benchmarks": [benchmark(metrics={}, sampledMetrics=sampled)]})) == {
        "frameOverrunMs_P50": ((5, -4), "ms"),
        "frameOverrunMs_P90": ((9, -4), "ms"),
        "frameOverrunMs_P99": ((9.9, -4), "ms"),
    }


def test_flashlight_gives_a_sample_for_each_iteration_that_did_not_fail():
    iterations = [
        {"time": 900, "status": "SUCCESS", "measures": [poll(60), poll(50)]},
        {"time": 1, "status": "FAILURE", "measures": [poll(1)]},
        {"time": 800, "measures": [poll(40), poll(None)]},
    ]
    file = read({"name": "before", "iterations": iterations})
    assert by_metric(file) == {
        "time": ((900, 800), "ms"),
        "fps": ((55, 40), "fps"),
        "ram": ((100, 100), "MB"),
        "cpu": ((25, 25), "%"),
    }
    assert "1 of 3 iterations failed" in file.warnings[0]
    assert "readings of fps are missing" in file.warnings[1]


@pytest.mark.parametrize("header", [(), ({"metadata": {"branch": "main"}},)])
def test_reassure_gives_its_raw_durations_and_counts(header):
    entry = {
        "name": "List",
        "type": "render",
        "meanDuration": 9,
        "durations": [3, 4],
        "counts": [1, 1],
    }
    assert by_metric(read(*header, entry)) == {
        "duration": ((3, 4), "ms"),
        "count": ((1, 1), "count"),
    }


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "f is empty"),
        ([{"benchmarks": []}], "holds no samples"),
        ([{"iterations": [{"status": "FAILURE"}]}], "no samples.*1 of 1 iterations failed"),
        ([{"metadata": {}}], "holds no samples"),
        ([{"benchmarks": [benchmark()]}] * 2, "several results"),
        (
            [{"benchmarks": [benchmark(metrics={"timeNs": {"runs": [1, "NaN"]}})]}],
            r"benchmarks\.0\.metrics\.timeNs\.runs\.1 is 'NaN'",
        ),
        (
            [
                {
                    "benchmarks": [
                        benchmark(sampledMetrics={"fMs": {"runs": [[-1e308] * 2 + [1e308]]}})
                    ]
                }
            ],
            "too large for a sample",
        ),
        ([{"metadata": {}}, {"name": "a", "durations": [None]}], r"line 2: durations\.0 is null"),
    ],
)
def test_a_faulty_file_is_refused_and_not_taken_for_another_kind(documents, message):
    with pytest.raises(BadInput, match=message) as refusal:
        read(*documents)
    assert not isinstance(refusal.value, NotSamples)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('{"traceEvents": []}', "JSON, but not samples"),
        ("[INFO] done", "text, but not samples"),
        ("INSTRUMENTATION_CODE: -1", "output of `am instrument`"),
        ("version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("<!DOCTYPE html>", "HTML page"),
        ('{"significant": [], "meaningless": []}', "Reassure's comparison"),
    ],
)
def test_a_file_of_another_kind_is_named(text, kind):
    with pytest.raises(NotSamples, match=kind):
        read_samples(text.encode(), "f")


VALID = [
    json.dumps({"benchmarks": [benchmark(sampledMetrics={"fMs": {"runs": [[1]]}})]}),
    json.dumps({"iterations": [{"time": 1, "measures": [poll(60)]}]}),
    '{"name": "a", "durations": [1]}\n{"name": "b", "durations": [2]}',
    '{"type": "scenario", "name": "a", "start_ns": 1, "end_ns": 2}',
    "scenario,metric,value,round\na,b,1.5,1\n",
]


@given(
    st.sampled_from(VALID), st.binary(max_size=3) | st.sampled_from([b"null", b'"', b"[]", b"e99"])
)
def test_damage_anywhere_gives_samples_or_a_refusal(text, damage):
    data = text.encode()
    for place in range(0, len(data), 2):
        with suppress(BadInput):
            assert read_samples(data[:place] + damage + data[place + 1 :], "f").samples


@pytest.mark.parametrize(
    ("name", "blocks", "metric", "n", "average", "expected"),
    [
        ("flashlight-results1.json", 4, "time", 10, mean, 6647.096388),
        ("flashlight-results2.json", 4, "fps", 10, mean, 59.760),
        ("flashlight-with-video.json", 4, "ram", 2, mean, 108.704),
        ("macro-samples-result-1.json", 5, "frameTime90thPercentileMs", 10, median, 5),
        ("macro-samples-startup.json", 1, "timeToInitialDisplayMs", 1, median, 347.881076),
        ("micro-hcaptcha-local.json", 12, "timeNs", 50, median, 85012000),
        ("micro-sqlite-interpreters.json", 36, "allocationCount", 5, median, 155199),
        ("micro-sqlite-native-2025-03.json", 12, "timeNs", 50, median, 4358786483),
        ("micro-sqlite-native-2025-04.json", 12, "timeNs", 50, median, 4321030520),
        ("pixel4a-click-before.json", 8, "memoryHeapSizeMaxKb", 30, median, 17429),
        ("pixel4a-click-after.json", 10, "memoryHeapSizeMaxKb", 30, median, 20859),
        ("pixel4a-startup-before.json", 1, "timeToInitialDisplayMs", 35, median, 381.2436),
        ("pixel4a-startup-after.json", 1, "timeToInitialDisplayMs", 35, median, 408.7223),
        ("reassure-default-type.perf", 6, "duration", 10, mean, 92.7),
        ("reassure-valid-header.perf", 10, "duration", 10, mean, 92.7),
    ],
)
def test_real_results_give_their_known_figures(corpus, name, blocks, metric, n, average, expected):
    samples = read_samples((corpus / "benchmark" / name).read_bytes(), name).samples
    values = next(block.values for block in samples if block.metric == metric)
    assert len({(block.scenario, block.metric) for block in samples}) == blocks
    assert (len(values), average(values)) == (n, pytest.approx(expected, rel=1e-5))
