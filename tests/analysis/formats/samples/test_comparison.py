"""What a file says of its own run counts in the verdict."""

import json

import pytest

from analysis.errors import BadInput
from analysis.formats.samples.comparison import compare_sides
from analysis.formats.samples.sides import read_side
from analysis.stats.comparison import Expected
from analysis.stats.policy import Policy

RUNS = [400, 404, 398, 401, 396, 403, 399, 402, 397, 405]
AGAIN = [value + 0.5 for value in RUNS]


def jetpack(model="Pixel 4a", **benchmarks):
    marks = [
        {"name": name, "className": "B", "metrics": {} if runs is None else {"tMs": {"runs": runs}}}
        for name, runs in benchmarks.items()
    ]
    return {"context": {"build": {"model": model, "version": {"sdk": 33}}}, "benchmarks": marks}


def frames(runs):
    return {"benchmarks": [{"name": "a", "metrics": {}, "sampledMetrics": {"fMs": {"runs": runs}}}]}


def flashlight(times, **fields):
    return {"iterations": [{"time": time} for time in times], **fields}


def judged(before, after, policy=None):
    sides = (
        read_side(
            (f"{at}.json", json.dumps(it).encode())
            for at, it in enumerate(side if isinstance(side, list) else [side])
        )
        for side in (before, after)
    )
    return compare_sides(*sides, policy or Policy(), Expected())[0]


def test_a_copy_of_before_is_refused_unless_it_holds_only_exact_counts():
    with pytest.raises(BadInput, match="same samples"):
        judged(jetpack(a=RUNS), jetpack(a=RUNS[::-1]))
    assert judged(jetpack(a=[7] * 5), jetpack(a=[7] * 5)).verdict == "unchanged"


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (jetpack(a=RUNS), jetpack("Pixel 8", a=AGAIN), "Pixel 4a (API 33) and after on Pixel 8"),
        (jetpack(DEBUGGABLE_a=RUNS), jetpack(a=AGAIN), "suppressed (DEBUGGABLE)"),
        (jetpack(a=RUNS, b=RUNS), jetpack(a=AGAIN, b=[]), "has no runs"),
        (jetpack(a=RUNS, b=[]), jetpack(a=AGAIN, b=RUNS), "has no runs"),
        (jetpack(a=RUNS, b=None), jetpack(a=AGAIN, b=None), "has no metrics"),
        (frames([[it] for it in RUNS]), frames([[400], [401], [402], [], []]), "may be the slow"),
        (flashlight(RUNS), flashlight(AGAIN, status="FAILURE"), "as failed"),
        (flashlight(RUNS), flashlight([*AGAIN[:6], *[None] * 4]), "may be the slow ones"),
        ([jetpack(a=RUNS), jetpack(b=RUNS)], [jetpack(a=AGAIN), jetpack(b=RUNS)], "before's files"),
    ],
)
def test_a_run_that_is_spoiled_clears_nothing(before, after, words):
    comparison = judged(before, after)
    assert comparison.verdict == "inconclusive"
    assert words in comparison.sentence


def test_each_model_of_phone_in_a_folder_is_judged_apart():
    def side(*levels):
        pairs = zip(("Pixel 4a", "Pixel 6", "Pixel 8"), levels, strict=True)
        return [jetpack(model, a=[it * level for it in RUNS]) for model, level in pairs]

    (red,) = judged(side(1, 1, 1), side(1.01, 1.25, 0.75)).regressions
    assert red.scenario == "B#a[Pixel 6 (API 33)]"


def test_noisy_memory_and_new_metrics_of_a_real_pair_are_no_false_red(corpus):
    paths = (corpus / f"benchmark/pixel4a-click-{side}.json" for side in ("before", "after"))
    comparison, _ = compare_sides(*(read_side([it]) for it in paths), Policy(), Expected())
    memory = next(it for it in comparison.metrics if it.metric == "memoryHeapSizeMaxKb")
    assert (memory.gating, memory.widened, memory.verdict) == (True, True, "unchanged")
    assert comparison.verdict == "improved"
