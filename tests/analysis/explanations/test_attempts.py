"""Explanations of what the agent really collects from virtual phones."""

import json

import pytest

from analysis.explanations.explainer import Context, explain
from analysis.explanations.verdict import with_explanation
from analysis.reports.comparison.markdown import render_markdown
from analysis.reports.comparison.terminal import render_terminal
from analysis.reports.files import write_reports
from analysis.stats.samples import Measurements
from tests.rig import COLD_START, EXPLAINED, scenario


@pytest.fixture
def explained(rig):
    phone = rig.lab.add("pixel4a")

    def run(suite, after, *, style="telemetry", gate=False):
        sides = {"style": style}, {"style": style, "version_code": 2, **after}
        comparison = rig.judge(phone, EXPLAINED + suite, *sides, mocks=True)
        explanation = explain([rig.evidence], comparison, Context()).explanation
        return with_explanation(comparison, explanation, gate=gate), explanation

    return run


def purposes(rig):
    lines = (rig.evidence / "blocks.jsonl").read_text().splitlines()
    return [json.loads(line)["purpose"] for line in lines]


@pytest.mark.parametrize(
    ("suite", "style", "name", "culprit", "blocks"),
    [
        (scenario("open_chat"), "telemetry", "open_chat", "MessageList.bind", (0, 2)),
        (COLD_START, "telemetry", "cold_start", "ChatList.bind", (20, 20)),
        (scenario("search"), "plain", "search", "Ranker.score", (20, 20)),
        (scenario("search", "ChatBenchmark"), "macrobenchmark", "search", "Ranker.score", (0, 0)),
    ],
    ids=["telemetry", "start", "plain test", "macrobenchmark"],
)
def test_every_kind_of_red_scenario_gets_blame(rig, explained, suite, style, name, culprit, blocks):
    comparison, explanation = explained(suite, {"slow": {name: 40}}, style=style)
    [entry] = explanation.scenarios
    top = entry.blame.suspects[0]
    assert (top.path[-1], top.cause) == (culprit, "self_time")
    assert f"Top suspect: {culprit}" in comparison.sentence
    assert (purposes(rig).count("trace"), purposes(rig).count("profile")) == blocks
    assert [it.kind for it in comparison.why].count("blame") == 1
    if any(blocks):
        assert entry.methods.suspects[0].path[-1].endswith(f".{culprit}")
        assert entry.methods.measured_iterations == 10
    assert all((rig.evidence / entry.raw_traces[side]).is_file() for side in ("before", "after"))
    assert (explanation.warnings, explanation.summary.failures) == ((), ())


def test_a_duplicate_request_that_costs_no_time_is_found_once(explained):
    names = {"cold_start", "open_chat"}
    comparison, explanation = explained(
        COLD_START + scenario("open_chat"), {"duplicate_request": names}
    )
    found = {
        entry.scenario: [(c.kind, c.path[-1], c.after) for c in entry.traces.changes]
        for entry in explanation.scenarios
    }
    assert comparison.verdict == "unchanged"
    assert found["cold_start"] == [("count", "GET /config", 2)]
    assert found["open_chat"] == [("count", "GET /users/{id}", 2)]
    assert "now calls GET /config twice" in render_terminal(comparison, 200).plain
    assert "now calls GET /config twice" in render_markdown(comparison)


@pytest.mark.parametrize(("gate", "verdict"), [(False, "unchanged"), (True, "failed")])
def test_a_deviation_informs_unless_it_gates(explained, gate, verdict):
    comparison, explanation = explained(
        scenario("send_message"), {"behaviour_change": {"send_message"}}, gate=gate
    )
    names = [function.name for function in explanation.scenarios[0].deviations]
    assert names == ["Markdown.render", "POST /chats/{id}/messages"]
    assert comparison.verdict == verdict
    assert ("Markdown.render" in comparison.sentence) == gate
    assert render_markdown(comparison).count("POST /chats") == 1


def test_a_harmless_commit_has_no_why(rig, explained):
    comparison, explanation = explained(COLD_START + scenario("scroll_feed"), {})
    write_reports(rig.folder, comparison, Measurements(), explanation)
    page = (rig.folder / "report.html").read_text()
    assert comparison.why == ()
    assert explanation.summary.sentence == "Nothing changed in the traces of 2 scenarios."
    assert "What changed" not in page
    assert "<script" not in page
