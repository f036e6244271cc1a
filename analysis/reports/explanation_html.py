"""An explanation as HTML: for each scenario, only the views that have something to show."""

import base64
from collections.abc import Callable, Iterator
from typing import NamedTuple

from analysis.behaviour.diff import BehaviourDiff, BehaviourVerdict
from analysis.blame.findings import Blame
from analysis.explanations.explanation import Explanation, ScenarioExplanation
from analysis.reports import jinja, wording
from analysis.reports.behaviour import wording as behaviour_wording
from analysis.reports.blame.folded import render_folded
from analysis.reports.blame.html import render_blame
from analysis.reports.comparison import outline
from analysis.reports.traces import html as trace_html
from analysis.stats.samples import Side
from analysis.traces.diff.changes import TraceDiff

STYLESHEETS = ("blame.css", "traces.css", "behaviour.css", "explanation.css")
"""Under `pacegate/`, after `report.css`. The blame graph's script is `blame.js`."""
MAX_SCENARIOS = 20

EvidenceUrl = Callable[[str], str | None]
"""The address of a path within the evidence, if it has one."""
MAX_FUNCTIONS = 300
MAX_INPUTS = 20
MAX_VALUE_CHARS = 600

_TONES = {
    BehaviourVerdict.DEVIATES: "pg-regressed",
    BehaviourVerdict.INCOMPARABLE: "pg-inconclusive",
    BehaviourVerdict.SAME: "pg-unchanged",
}


class _View(NamedTuple):
    title: str
    sentence: str
    html: str
    parts: tuple["_View", ...] = ()


def render_explanation(explanation: Explanation, evidence_url: EvidenceUrl | None = None) -> str:
    """Returns HTML, which is empty if nothing changed and all that was due was collected."""
    found = [entry for entry in explanation.scenarios if entry.has_findings]
    failures = explanation.summary.failures if explanation.summary else ()
    if not found and not failures:
        return ""
    labels = outline.short_names(entry.scenario for entry in explanation.scenarios)
    return jinja.render(
        "explanation.html",
        title=wording.WHY,
        summary=explanation.summary,
        failures=failures,
        sections=[
            (labels[entry.scenario], list(_views(entry, f"why-{place}", evidence_url)))
            for place, entry in enumerate(found[:MAX_SCENARIOS])
        ],
        left_out=len(found[MAX_SCENARIOS:]),
    )


def _views(entry: ScenarioExplanation, key: str, url: EvidenceUrl | None) -> Iterator[_View]:
    blames = list(_blames(entry, key, url))
    yield from reversed(blames) if entry.only_sampling_tells else blames
    if entry.traces and entry.has_trace_changes:
        yield _traces(entry, entry.traces)
    if entry.behaviour and entry.deviations:
        html = render_behaviour(entry.behaviour)
        yield _View("Behaviour", behaviour_wording.headline(entry.behaviour), html)
    if entry.contract and entry.breaks_contract:
        html = render_blame(entry.contract, key=f"{key}-contract")
        yield _View("Contract", entry.contract.sentence, html)


def _blames(entry: ScenarioExplanation, key: str, url: EvidenceUrl | None) -> Iterator[_View]:
    if blame := entry.trace_blame:
        raw = {
            f"{side}.perfetto-trace": address
            for side in Side
            if url and side in entry.raw_traces and (address := url(entry.raw_traces[side]))
        }
        html = render_blame(blame, key=key, downloads=_folded(blame) | raw)
        yield _View("Blame", blame.sentence, html)
    if entry.methods:
        html = render_blame(entry.methods, key=f"{key}-methods", downloads=_folded(entry.methods))
        yield _View("Methods", entry.methods.sentence, html)


def _traces(entry: ScenarioExplanation, diff: TraceDiff) -> _View:
    before, after = (entry.drawing[side] for side in Side)
    parts = (
        _View(
            "Side by side",
            "One trace of each side, so a cache can show here as a difference.",
            trace_html.render_side_by_side(before, after),
        ),
        _View("Waterfalls", "The flows of after.", trace_html.render_flows(after)),
    )
    return _View("Traces", diff.summary.sentence, trace_html.render_diff(diff), parts)


def _folded(blame: Blame) -> dict[str, str]:
    """Returns the folded stacks as data URLs, so that a report needs nothing beside it."""
    stacks = {side: render_folded(blame, side).encode() for side in Side}
    return {
        f"{side}.folded": f"data:text/plain;base64,{base64.b64encode(text).decode()}"
        for side, text in stacks.items()
        if text
    }


def render_behaviour(diff: BehaviourDiff) -> str:
    """Returns escaped HTML, styled by `pacegate/report.css` and `behaviour.css` alone."""
    return jinja.render(
        "behaviour.html",
        diff=diff,
        words=behaviour_wording,
        tones=_TONES,
        max_functions=MAX_FUNCTIONS,
        max_inputs=MAX_INPUTS,
        max_chars=MAX_VALUE_CHARS,
    )
