"""Explanations of evidence written by hand, sound and unsound."""

import gzip

import pytest

from analysis.blame.contracts import read_contract
from analysis.explanations.build_diff import compare_builds
from analysis.explanations.explainer import Context, explain
from analysis.explanations.explanation import Explanation
from analysis.explanations.verdict import with_explanation, with_restored_stacks
from analysis.formats.r8.mapping import read_mapping
from analysis.limits import MAX_TEXT_BYTES
from analysis.reports.comparison.html import render_body
from analysis.stats.comparison import Failure
from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples
from analysis.traces.readers import read_traces
from devices.virtual.perfetto_trace import perfetto_trace
from tests.evidence import backend_traces, block, lines, packed


def judged(after_ms=100):
    before, after = (
        tuple(
            Samples(scenario="open_chat", metric="duration", unit="ms", values=values, round=n)
            for n in (1, 2, 3)
            for values in [tuple(ms + i / 10 for i in range(10))]
        )
        for ms in (100, after_ms)
    )
    return compare(Measurements(before=before, after=after), Policy())


def request(iteration, url, body=""):
    fields = {"method": "POST", "url": url, "body": body, "matched": True, "status": 200}
    return {"type": "span", "name": f"POST {url}", "iteration": iteration, **fields}


@pytest.fixture
def evidence(tmp_path):
    def write(*blocks):
        (path := tmp_path / "evidence.zip").write_bytes(packed(*blocks))
        return path

    return write


def only(path, comparison=None, **context):
    explanation = explain([path], comparison or judged(), Context(**context)).explanation
    assert explanation.warnings == ()
    return explanation.scenarios[0]


def test_a_discarded_block_does_not_count(evidence):
    spoiled = (*block("after", name="other", output=2), {"counted": False})
    entry = only(evidence(block("before"), spoiled, block("after")))
    assert not entry.has_findings
    assert entry.traces.summary.after_iterations == 10


def test_requests_of_warm_ups_are_left_out_and_a_silent_iteration_is_kept(evidence):
    shape = {"warmups": 3, "iterations": 5, "mock_iterations": [20, 28]}
    before = lines(request(n, "/sync", "page=1") for n in range(21, 29))
    after = lines(request(n, "/register", "new=1") for n in range(21, 24))
    sides = ("before", before), ("after", after)
    entry = only(evidence(*((side, {"mock-requests.jsonl": log}, shape) for side, log in sides)))
    assert [(c.kind, c.path) for c in entry.traces.changes] == [
        ("removed", ("open_chat", "POST /sync"))
    ]
    assert [function.name for function in entry.behaviour.functions] == ["POST /sync"]


def test_a_screened_scenario_is_compared_with_what_was_stored(evidence):
    stored = explain([evidence(block("before"))], judged(), Context()).observed[
        "before", "open_chat"
    ]
    screened = evidence(block("after", name="layout", output=2))
    entry = only(screened, stored_before={"open_chat": stored})
    assert {change.kind for change in entry.traces.changes} == {"added", "removed"}
    assert [function.name for function in entry.deviations] == ["total"]
    assert only(screened).failures == ("No traces were collected on before.",)


def test_ignored_fields_do_not_deviate(evidence):
    path = evidence(block("before", output={"at": 1}), block("after", output={"at": 2}))
    assert only(path).deviations
    assert not only(path, ignore=["at"]).deviations


def test_each_side_s_mapping_restores_its_spans_and_stacks(evidence, tmp_path):
    mappings = {}
    for side, name in (("before", "a.a"), ("after", "b.c")):
        (file := tmp_path / side).write_text(f"app.Chat -> {name}:\n    void bind() -> x\n")
        mappings[side] = read_mapping(file)
    path = evidence(block("before", name="a.a.x"), block("after", name="b.c.x", ms=90))
    [suspect] = only(path, judged(140), mappings=mappings).blame.suspects
    crash = Failure(side="after", kind="crash", message="Crashed", detail="\tat b.c.x(SourceFile)")
    assert (suspect.path, suspect.cause) == (("open_chat", "app.Chat.bind"), "self_time")
    assert "at app.Chat.bind(" in with_restored_stacks((crash,), mappings)[0].detail


def test_a_backend_is_compared_only_when_both_sides_have_its_traces(evidence):
    def backend(side, name):
        return read_traces(backend_traces(side, name), "zipkin").traces

    path = evidence(block("before"), block("after"))
    assert not only(path, backend=backend("after", "query")).has_findings
    both = only(path, backend=backend("before", "cache") + backend("after", "query"))
    assert ("added", ("open_chat", "query")) in [(c.kind, c.path) for c in both.traces.changes]


def test_a_contract_is_checked_only_where_it_names_a_path(evidence):
    path = evidence(block("before"), block("after"))
    broken, other = (read_contract(f"[budgets]\n{n} = 20".encode(), "c") for n in ("bind", "x"))
    unmatched = explain([path], judged(), Context(contract=other)).explanation
    assert only(path, contract=broken).contract.suspects[0].path == ("open_chat", "bind")
    assert unmatched.scenarios[0].contract is None
    assert "1 path that no scenario has, such as x." in unmatched.warnings[0]


def test_backend_traces_of_no_iteration_get_a_warning(evidence):
    context = Context(backend=read_traces(backend_traces("elsewhere", "query"), "zipkin").traces)
    found = explain([evidence(block("before"), block("after"))], judged(), context)
    assert "none was joined" in found.explanation.warnings[0]


def test_a_long_name_is_cut_short_in_the_why_and_keeps_its_figures(evidence):
    name = "SELECT " + "column, " * 500
    path = evidence(block("before", name=name), block("after", name=name, ms=100))
    explanation = explain([path], judged(150), Context()).explanation
    comparison = with_explanation(judged(150), explanation, gate=False)
    assert max(len(it.sentence) for it in (comparison, *comparison.why)) < 600
    assert "now takes 100 ms" in comparison.why[-1].sentence


def test_two_builds_are_compared_worst_scenario_first(evidence):
    path = evidence(block("before"), block("after", name="layout"))
    old, new = explain([path], judged(), Context()).observed.values()
    found = compare_builds({"a": old, "b": old}, {"a": old, "b": new}, (), with_latency=True)
    assert [entry.scenario for entry in found.scenarios] == ["b", "a"]


@pytest.mark.parametrize(
    ("content", "words"),
    [('{"type": "scenario"', "not valid JSON"), (gzip.compress(b"{}"), "gzipped")],
    ids=["cut off", "gzipped"],
)
def test_a_block_that_cannot_be_read_is_reported_and_the_rest_is_used(evidence, content, words):
    entry = only(evidence(block("before"), ("after", {"telemetry.jsonl": content}), block("after")))
    assert words in entry.failures[0]
    assert entry.traces.summary.compared


def test_a_file_is_refused_by_its_declared_size(evidence):
    path = evidence(block("before"), block("after"))
    data = bytearray(path.read_bytes())
    size_at = data.index(b"PK\x01\x02") + 24
    data[size_at : size_at + 4] = (MAX_TEXT_BYTES + 1).to_bytes(4, "little")
    path.write_bytes(data)
    assert "the limit for one file" in only(path).failures[0]


def test_unreadable_evidence_leaves_the_verdict_and_says_so(tmp_path):
    (junk := tmp_path / "junk").write_text("no zip")
    explanation = explain([junk], judged(140), Context()).explanation
    comparison = with_explanation(judged(140), explanation, gate=True)
    assert (comparison.verdict, comparison.sentence) == ("regressed", judged(140).sentence)
    assert "could not be explained" in comparison.warnings[-1]
    assert "Behaviour gates, but" in comparison.unjudged[0].reason


def test_the_page_has_every_view_and_keeps_a_span_s_name_as_text(evidence):
    name = "<img src=x>"
    path = evidence(block("before", name=name), block("after", name=name, ms=90, output=2))
    explanation = explain([path], judged(140), Context()).explanation
    body = render_body(judged(140), Measurements(), None, explanation)
    for view in (
        "Blame graph",
        "after.folded",
        "Merged graph",
        "Side by side",
        "Waterfall",
        "total",
    ):
        assert body.index(view) > body.index("regressed")
    assert name not in body


@pytest.mark.parametrize(("gate", "verdict"), [(False, "unchanged"), (True, "inconclusive")])
def test_a_behaviour_gate_with_no_evidence_is_no_pass(gate, verdict):
    assert with_explanation(judged(100), Explanation(), gate=gate).verdict == verdict


@pytest.mark.parametrize("app", ["org.example.chat.app", "xample.chat.app", "le.chat.app:svc", ""])
def test_only_the_apps_spans_are_read_however_much_of_its_name_is_known(evidence, app):
    def traced(side, name):
        markers = [(1, 7, "B|7|bind"), (9, 7, "E|7"), (2, 8, f"B|8|{name}"), (5, 8, "E|8")]
        trace = perfetto_trace({7: app, 8: "system_server"}, markers)
        files = {f"{n}.perfetto-trace": trace for n in range(10)} | {"x.perfetto-trace": b"\0"}
        return side, files, {"package": "org.example.chat.app"}

    entry = only(evidence(traced("before", "idle"), traced("after", "busy")))
    assert (entry.traces.summary.after_iterations, list(entry.traces.changes)) == (10, [])
    assert [failure.split()[0] for failure in entry.failures] == [
        "b0/x.perfetto-trace",
        "b1/x.perfetto-trace",
    ]
