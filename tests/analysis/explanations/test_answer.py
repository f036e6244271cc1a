"""The leading sentence, from traces and profiles in an attempt's evidence."""

import re
from functools import cache
from random import Random

import pytest

from analysis.blame.findings import Cause
from analysis.builds.diff import ApkChange, ApkDiff, Sizes
from analysis.explanations.blocks import PROFILE_SUFFIX, TRACE_SUFFIX
from analysis.explanations.explainer import Context, explain
from analysis.explanations.verdict import with_explanation
from analysis.reports.comparison.html import render_body
from analysis.reports.comparison.markdown import render_brief, render_markdown
from analysis.reports.comparison.terminal import render_terminal
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples
from benchmarks.planted_traces import HOLDER, Delay, RealStart
from devices.virtual.perfetto_trace import perfetto_trace
from tests.evidence import MS, lines, packed
from tests.profiles import profile, profiles
from tests.system_traces import APP, start_trace, stretches

STACKS = {".App.onCreate": 40, ".Main.onCreate;.List.bind": 30, ".Main.onResume": 30}
READ = ".AnalyticsInitializer.create;.Prefs.open;java.io.FileInputStream.read;read!"
FORMAT = ".Main.onResume;.Row.format"
INITIALIZER = ApkChange(
    kind="initializer", name=f"{APP}.AnalyticsInitializer", before=None, after="provider"
)
NO_PROFILE = ApkChange(kind="baseline_profile", name="baseline.prof", before=900, after=None)


def measurements(slower_ms, metric="duration"):
    before, after = (
        tuple(
            Samples(scenario="open_chat", metric=metric, unit="ms", values=values, round=n)
            for n in (1, 2, 3)
            for values in [tuple(ms + i / 100 for i in range(10))]
        )
        for ms in (100, 100 + slower_ms)
    )
    return Measurements(before=before, after=after)


def blocks(side, purpose, suffix, contents):
    entry = {"purpose": purpose, "package": APP, "iterations": 1, "is_start": True}
    return [(side, {f"one{suffix}": content}, entry) for content in contents]


def traced(side, step=None, later=None):
    return blocks(side, "trace", TRACE_SUFFIX, (start_trace(step, it, later) for it in stretches()))


@cache
def sampled(side, stack=None):
    stacks = STACKS | ({stack: 30} if stack else {})
    return blocks(side, "profile", PROFILE_SUFFIX, profiles(stacks, seed=len(side)))


@pytest.fixture
def explained(tmp_path):
    def run(evidence, *changes, slower_ms=30, metric="duration"):
        (path := tmp_path / "evidence.zip").write_bytes(packed(*evidence))
        comparison = compare(measurements(slower_ms, metric), Policy())
        explanation = explain([path], comparison, Context()).explanation
        build = ApkDiff(size=Sizes(before=1, after=1), parts={}, changes=changes)
        return with_explanation(comparison, explanation, gate=False, build=build), explanation

    return run


def rounded(comparison):
    return re.sub(r"[\d.]+(?= ms)", lambda it: f"{float(it[0]):.0f}", comparison.parts.answer)


def read(script):
    script.read(30)


def verify(script):
    with script.section("VerifyClass a.Big"):
        script.run(30)


def test_every_report_leads_with_the_trace_the_profile_and_the_build_joined(explained):
    evidence = traced("before") + traced("after", read) + sampled("before") + sampled("after", READ)
    comparison, explanation = explained(evidence, INITIALIZER)
    assert rounded(comparison) == (
        "open_chat is 30 ms slower: the main thread waits for the disk for 30 ms more in "
        "Prefs.open, under the new initializer AnalyticsInitializer."
    )
    answer = comparison.parts.answer
    assert render_brief(comparison, 5).startswith(f"{answer}\n\nopen_chat duration: 30.0% slower")
    assert render_terminal(comparison, 300).plain.startswith(f"REGRESSED: {answer}\n")
    assert "- Build: The start-up initializer" in render_markdown(comparison)
    comparison = comparison.model_copy(update={"why": comparison.why * 5})
    page = render_body(comparison, measurements(30), lambda path: f"/files/{path}", explanation)
    assert "<dt>Build</dt>" in page
    assert f"<h2>{answer}<span>" in page
    assert re.search(r">I/O</th><td>[\d.]+ ms</td><td>[\d.]+ ms</td><td><b>\+", page)
    assert re.findall(r'href="/files/b\d+/one.perfetto-trace" download="(\w+)', page) == [
        "before",
        "after",
    ]


@pytest.mark.parametrize(
    ("after", "options", "ending"),
    [
        (
            {"step": read},
            {},
            ": the main thread waits for the disk for 30 ms more in Settings.load.",
        ),
        ({"step": read}, {"slower_ms": 80}, " in Settings.load; 50 ms is unexplained."),
        (
            {"step": read},
            {"metric": "frameDurationCpuMs"},
            ": over a whole iteration, the main "
            "thread waits for the disk for 30 ms more in Settings.load.",
        ),
        (
            {"step": lambda it: it.preempted(30)},
            {},
            "30 ms more (the lab's noise: backupd had it).",
        ),
        ({"step": verify}, {}, "(mostly a.Big), and the build has lost its baseline profile."),
        ({"later": read}, {}, "all of that is unexplained: the traces do not clearly show it."),
    ],
    ids=["trace alone", "part", "per frame", "noise", "classes", "after the first frame"],
)
def test_the_answer_claims_only_what_the_evidence_shows(explained, after, options, ending):
    evidence = traced("before") + traced("after", **after)
    comparison, _ = explained(evidence, INITIALIZER, NO_PROFILE, **options)
    assert rounded(comparison).endswith(ending)


def test_a_lock_in_a_real_trace_reaches_the_comment_and_blame_keeps_its_causes(explained, corpus):
    real = RealStart((corpus / "perfetto/macrobenchmark-warm-start.perfetto-trace").read_bytes())
    site = next(it for it in real.sites if it.names == ("activityResume",))
    entry = {"purpose": "trace", "package": real.start.package, "iterations": 1, "is_start": True}
    random = Random(1)
    evidence = [
        (side, {f"one{TRACE_SUFFIX}": real.edited(random, 0.02, delays)}, entry)
        for side, delays in (("before", []), ("after", [Delay(Cause.LOCK, site, 30_000_000)]))
        for _ in range(4)
    ]
    comparison, explanation = explained(evidence)
    [found] = explanation.scenarios

    assert re.search(
        r"slower: the main thread waits for a lock for [\d.]+ ms more in activityResume "
        rf"\(held by the thread {HOLDER} in Prefs.save\)",
        render_markdown(comparison),
    )
    assert found.threads.suspects[0].cause == "lock"
    # A released `submit --wait` refuses the whole explanation for any other cause here.
    causes = {it.cause for it in found.blame.suspects + found.blame.leads}
    assert causes
    assert causes <= {"self_time", "calls", "new", "composition"}


def test_a_profile_alone_names_the_method(explained):
    comparison, _ = explained(sampled("before") + sampled("after", FORMAT))
    assert re.search(r"the main thread spends \d+ ms more in Row.format\.$", rounded(comparison))


def test_a_wait_is_not_pinned_on_a_method_that_runs_for_as_long(explained):
    evidence = traced("before") + traced("after", read)
    comparison, _ = explained(evidence + sampled("before") + sampled("after", FORMAT))
    assert rounded(comparison).endswith("waits for the disk for 30 ms more in Settings.load.")


def test_a_method_that_grew_by_far_more_than_the_slowdown_is_not_said_to_be_it(explained):
    comparison, _ = explained(sampled("before") + sampled("after", FORMAT), slower_ms=12)
    assert re.search(
        r"12 ms slower: over a whole iteration, .* [23]\d ms more in Row", rounded(comparison)
    )


@pytest.mark.parametrize("clock_ms", [0, 10**6], ids=["monotonic", "another clock"])
def test_a_harness_tests_profile_counts_only_within_its_iterations(explained, clock_ms):
    def block(side, set_up_ms, format_ms):
        stacks, timed, at_ms = {".App.onCreate": set_up_ms}, [], clock_ms + set_up_ms
        for n in range(11):
            stacks |= {f".List.bind;f{n}": 70 + n % 2 * 2, f".Row.format;f{n}": format_ms}
            start_ms, at_ms = at_ms, at_ms + 70 + n % 2 * 2 + format_ms
            times = {"start_ns": start_ms * MS, "end_ns": at_ms * MS, "warmup": n == 0}
            timed.append({"type": "scenario", "name": "open_chat", **times})
        files = {f"app{PROFILE_SUFFIX}": profile(stacks), "telemetry.jsonl": lines(timed)}
        return side, files, {"purpose": "profile", "package": APP}

    comparison, explanation = explained([block("before", 100, 30), block("after", 900, 60)])
    if clock_ms:
        assert "no samples within the scenario's iterations" in comparison.warnings[-1]
    else:
        [suspect] = explanation.scenarios[0].methods.suspects
        assert (suspect.path[-1], suspect.added_ms) == (f"{APP}.Row.format", pytest.approx(30))


def test_noise_is_not_pinned_on_the_method_that_it_struck(explained):
    noise = traced("before") + traced("after", lambda it: it.preempted(30))
    comparison, _ = explained(noise + sampled("before") + sampled("after", READ), INITIALIZER)
    assert rounded(comparison).endswith("(the lab's noise: backupd had it).")


@pytest.mark.parametrize("slower_ms", [0, 30])
def test_cut_traces_are_named_and_leave_the_verdict_alone(explained, slower_ms):
    cut = perfetto_trace({700: APP}, [(1, 700, "B|700|open"), (9, 700, "E|700")])[:-3]
    evidence = traced("before") + blocks("after", "trace", TRACE_SUFFIX, [cut] * 3)
    comparison, explanation = explained(evidence, slower_ms=slower_ms)
    assert comparison.verdict == ("regressed" if slower_ms else "unchanged")
    assert any("is a Perfetto trace that is cut off" in it for it in comparison.warnings)
    assert ("unexplained: there are no spans" in comparison.parts.answer) == bool(slower_ms)
    assert list(explanation.scenarios[0].raw_traces) == ["before"]
