"""A comparison as HTML: a fragment for the server's pages, or a page that stands alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from analysis.explanations.explanation import Explanation
from analysis.reports import jinja, wording
from analysis.reports.blame.html import inline_script
from analysis.reports.comparison import outline
from analysis.reports.comparison.plots import IntervalPlot, SamplePlot, plot_interval, plot_samples
from analysis.reports.explanation_html import STYLESHEETS, EvidenceUrl, render_explanation
from analysis.stats.comparison import Comparison, MetricComparison, Verdict
from analysis.stats.samples import SCREENING_ROUND, Measurements, Samples, Side

MAX_PLOTTED_METRICS = 300
"""The worst ones. More would make a page too heavy to open."""

_MAX_POINTERS = 4
_Blocks = dict[Side, list[Samples]]
_TALLIED = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.IMPROVED, Verdict.UNCHANGED)


@dataclass(frozen=True)
class _MetricRow:
    metric: MetricComparison
    interval: IntervalPlot | None
    samples: SamplePlot | None
    is_open: bool


@dataclass(frozen=True)
class _Pointer:
    """Where to look, said right under the verdict."""

    label: str
    sentence: str
    trail: str = ""


def render_body(
    comparison: Comparison,
    measurements: Measurements,
    evidence_url: EvidenceUrl | None = None,
    explanation: Explanation | None = None,
) -> str:
    """Returns escaped HTML, styled by `pacegate/report.css` and an explanation's sheets alone."""
    rows = _rows(comparison, measurements)
    top, parts = explanation and explanation.top_blame(comparison), comparison.parts
    pointers = [_Pointer(*it) for it in outline.reasons(comparison, with_suspect=not top)]
    if top:
        trail = wording.trail(top.suspects[0].path)
        pointers.insert(0, _Pointer("Where to look", wording.abridged(top.sentence), trail))
    of_build = [it for it in pointers[_MAX_POINTERS:] if it.label == outline.BUILD]
    gating = Counter(metric.verdict for metric in comparison.metrics if metric.gating)
    judged = {(metric.scenario, metric.metric) for metric in comparison.metrics}
    gating[Verdict.INCONCLUSIVE] += sum(
        (it.scenario, it.metric) not in judged for it in comparison.unjudged
    )
    # An explanation that was worked out again after the verdict can have warnings of its own.
    warnings = (*comparison.warnings, *(explanation.warnings if explanation else ()))
    gist = wording.one_line(outline.with_labels(parts.gist, comparison))
    statistics = f"{parts.statistics} {'' if top else wording.one_line(parts.suspect)}".rstrip()
    if parts.answer:
        gist, verdict = outline.opening(comparison)
        statistics = f" {verdict}"
    return jinja.render(
        "body.html",
        comparison=comparison,
        gist=gist,
        statistics=statistics,
        pointers=pointers[:_MAX_POINTERS] + of_build[:1],
        tally=[(verdict, gating[verdict]) for verdict in _TALLIED],
        not_gating=sum(not metric.gating for metric in comparison.metrics),
        is_virtual=any(phone.virtual for phone in comparison.conditions),
        warnings=[
            *outline.gate_notes(comparison),
            *outline.general_warnings(comparison.model_copy(update={"warnings": warnings})),
        ],
        sections=[
            (section, [rows[metric.scenario, metric.metric] for metric in section.metrics])
            for section in outline.sections(comparison, comparison.metrics)
        ],
        unplotted=max(0, len(comparison.metrics) - MAX_PLOTTED_METRICS),
        evidence_url=evidence_url,
        why=render_explanation(explanation, evidence_url) if explanation else "",
    )


def render_page(
    comparison: Comparison,
    measurements: Measurements,
    evidence_url: EvidenceUrl | None = None,
    explanation: Explanation | None = None,
) -> str:
    """Returns a page that stands alone. Its only script is the blame graph's."""
    scenarios = explanation.scenarios if explanation else ()
    has_graph = any(entry.blame or entry.breaks_contract for entry in scenarios)
    script, script_source = inline_script() if has_graph else ("", "'none'")
    stylesheets = ("report.css", *(STYLESHEETS if explanation else ()))
    return jinja.render(
        "page.html",
        comparison=comparison,
        stylesheet="".join(map(jinja.static_file, stylesheets)),
        script=script,
        script_source=script_source,
        body=render_body(comparison, measurements, evidence_url, explanation),
    )


def _rows(comparison: Comparison, measurements: Measurements) -> dict[tuple[str, str], _MetricRow]:
    blocks = _blocks_by_metric(measurements)
    first_gating = next((metric for metric in comparison.metrics if metric.gating), None)
    rows = {}
    for rank, metric in enumerate(comparison.metrics):
        sides = blocks[metric.scenario, metric.metric]
        needs_a_look = metric.verdict in (Verdict.REGRESSED, Verdict.INCONCLUSIVE)
        rows[metric.scenario, metric.metric] = _MetricRow(
            metric=metric,
            interval=plot_interval(metric),
            samples=plot_samples(metric, sides, measurements.second_phone_from)
            if rank < MAX_PLOTTED_METRICS
            else None,
            is_open=metric is first_gating or (metric.gating and needs_a_look),
        )
    return rows


def _blocks_by_metric(measurements: Measurements) -> dict[tuple[str, str], _Blocks]:
    """Groups the blocks to plot. Stored samples are the before side of a screening round."""
    found: dict[tuple[str, str], _Blocks] = defaultdict(lambda: defaultdict(list))
    for side in Side:
        for block in measurements.of(side):
            found[block.scenario, block.metric][side].append(block)
    for block in measurements.stored:
        sides = found[block.scenario, block.metric]
        if any(after.round == SCREENING_ROUND for after in sides[Side.AFTER]):
            sides[Side.BEFORE].append(block.model_copy(update={"round": SCREENING_ROUND}))
    return found
