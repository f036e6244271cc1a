"""A comparison with one of everything, written out so that the rule's changes leave it alone."""

import os
from pathlib import Path

import pytest

from analysis.stats.comparison import Comparison, Conditions, Failure, MetricComparison, Summary
from analysis.stats.samples import Measurements, Samples

GOLDEN = Path(__file__).parent / "golden"
WOBBLE = (0.98, 1.0, 1.03, 0.99, 1.01)


def build_metric(scenario="open_chat", metric="duration", before=400.0, after=500.0, **fields):
    sides = [None if m is None else Summary(n=10, median=m, cov=0.018) for m in (before, after)]
    change_pct = 100 * (after / before - 1) if before and after else None
    defaults = {
        "unit": "ms",
        "verdict": "regressed",
        "gating": True,
        "change_pct": change_pct,
        "interval_pct": None if change_pct is None else (change_pct - 3, change_pct + 3),
        "threshold_pct": 10,
        "explains": metric.startswith("step:"),
        "rounds": 2,
    }
    return MetricComparison(
        scenario=scenario, metric=metric, before=sides[0], after=sides[1], **defaults | fields
    )


def blocks(metrics, side):
    return tuple(
        Samples(
            scenario=metric.scenario,
            metric=metric.metric,
            unit=metric.unit,
            values=tuple(summary.median * wobble for wobble in WOBBLE[round:] + WOBBLE[:round]),
            round=round,
            explains=metric.metric.startswith("step:"),
        )
        for metric in metrics
        if (summary := getattr(metric, side))
        for round in (1, 2)
    )


def build_report(metrics, **fields):
    defaults = {"verdict": "regressed", "sentence": "It got slower."}
    comparison = Comparison(metrics=tuple(metrics), **defaults | fields)
    return comparison, Measurements(
        before=blocks(metrics, "before"), after=blocks(metrics, "after")
    )


def build_example():
    metrics = [
        build_metric(sentence="25.0% slower, beyond the threshold of 10%."),
        build_metric(metric="step:load", before=120, after=215, gating=False),
        build_metric(
            "scroll", "fps", 58, 53, unit="fps", verdict="inconclusive", direction="higher"
        ),
        build_metric("scroll", "dropped", 0, 0, unit="count", verdict="unchanged", change=0),
        build_metric(
            "com.example.DbBenchmark#query", "timeNs", 85e6, 62e6, unit="ns", verdict="improved"
        ),
        build_metric(
            "scroll",
            "memory",
            None,
            2048,
            unit="KB",
            verdict="inconclusive",
            gating=False,
            threshold_pct=5,
            warnings=("Measured on after only.",),
        ),
    ]
    crash = Failure(
        scenario="search",
        side="after",
        kind="crash",
        message="The app died with a NullPointerException.",
        detail="java.lang.NullPointerException\n\tat com.example.Search.run(Search.kt:42)",
        evidence=("search/logcat.txt", "search/last screen.png"),
    )
    phone = Conditions(
        device="virtual-1",
        model="Pixel 6",
        android="14",
        virtual=True,
        clocks="locked",
        compilation="speed",
        steps={"clocks": "pinned at 50%", "animations": "off"},
        mock_server="phone",
    )
    return build_report(
        metrics,
        verdict="failed",
        sentence="search failed on after: the app died with a NullPointerException.",
        failures=(crash,),
        conditions=(phone,),
        warnings=("Measured on a virtual phone: the timings are simulated.",),
    )


@pytest.fixture
def metric():
    return build_metric


@pytest.fixture
def report():
    return build_report


@pytest.fixture
def example():
    return build_example()


@pytest.fixture
def hostile():
    """`hostile(text)` is a report with that text in every place that a user can fill."""

    def build(text):
        phone = dict.fromkeys(("device", "model", "android", "compilation"), text)
        return build_report(
            [build_metric(text, text, unit=text, sentence=text, warnings=(text,))],
            sentence=text,
            warnings=(text,),
            failures=(
                Failure(
                    scenario=text,
                    side="after",
                    kind="test",
                    message=text,
                    detail=text,
                    evidence=(text,),
                ),
            ),
            conditions=(Conditions(**phone, virtual=False, clocks="free", steps={text: text}),),
        )

    return build


@pytest.fixture
def golden():
    """`golden(name, text)` is the file's content. With UPDATE_GOLDEN=1, `text` replaces it."""

    def read(name, text):
        if os.environ.get("UPDATE_GOLDEN"):
            (GOLDEN / name).write_text(text, encoding="utf-8")
        return (GOLDEN / name).read_text(encoding="utf-8")

    return read
