"""Traces as HTML fragments, escaped and without inline style or script.

They are styled by `pacegate/traces.css`, which needs `pacegate/report.css` before it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from analysis.reports import jinja
from analysis.reports.traces import outline as trace_outline
from analysis.reports.traces.outline import outline
from analysis.reports.traces.plots import plot_graph, plot_waterfall
from analysis.traces.diff import phrases
from analysis.traces.diff.changes import Node, TraceDiff
from analysis.traces.diff.edit_script import Edit, edit_scripts
from analysis.traces.diff.graph import graph_of
from analysis.traces.flows import MAX_SAMPLE_SPANS, Flows, Sample
from analysis.traces.identity import SpanKey
from analysis.traces.paths import children_of, depth_first, depths_of

MAX_FLOWS = 50

_COLOURS = 16
_CONTEXT_ROWS = 3


def render_diff(diff: TraceDiff) -> str:
    """The summary, the changes and the merged graph."""
    return _render("trace_diff.html", diff.graph, diff=diff, plot=plot_graph(outline(diff)))


def render_side_by_side(before: Flows, after: Flows) -> str:
    """Renders one trace of each flow from each side, lined up. Flows that differ come first."""
    scripts = sorted(edit_scripts(before, after), key=lambda script: not script.differences)
    return _render(
        "trace_sides.html",
        (*before.identities, *after.identities),
        before=before,
        after=after,
        scripts=[(script, list(_folded(script.edits))) for script in scripts[:MAX_FLOWS]],
        left_out=len(scripts[MAX_FLOWS:]),
    )


def render_waterfall(flows: Flows, sample: Sample) -> str:
    return _render(
        "trace_waterfall.html",
        flows.identities,
        flows=flows,
        depths=depths_of(flows.parents),
        plot=plot_waterfall(sample),
        left_out=sample.left_out,
    )


def render_flows(flows: Flows) -> str:
    """Renders one build's flows, the largest first: each with its call paths and a waterfall."""
    graph = graph_of(flows)
    children = children_of(flows.parents)
    samples = sorted(flows.samples, key=lambda sample: -len(sample.spans))
    return _render(
        "trace_flows.html",
        graph,
        graph=graph,
        depths=depths_of(flows.parents),
        iterations=len(flows.tallies),
        max_paths=MAX_SAMPLE_SPANS,
        sections=[
            (list(depth_first(sample.spans[0].path, children)), render_waterfall(flows, sample))
            for sample in samples[:MAX_FLOWS]
        ],
        left_out=len(samples[MAX_FLOWS:]),
    )


def render_page(diff: TraceDiff, before: Flows, after: Flows) -> str:
    return jinja.render(
        "trace_page.html",
        stylesheet=jinja.static_file("report.css") + jinja.static_file("traces.css"),
        diff=render_diff(diff),
        side_by_side=render_side_by_side(before, after),
        flows={"after": render_flows(after), "before": render_flows(before)},
    )


def _folded(edits: Sequence[Edit]) -> Iterator[Edit | int]:
    """Replaces a long stretch that both sides share with the number of its spans."""
    for is_shared, group in groupby(edits, lambda edit: edit.is_shared):
        rows = list(group)
        hidden = len(rows) - 2 * _CONTEXT_ROWS
        if is_shared and hidden > 2 * _CONTEXT_ROWS:
            yield from rows[:_CONTEXT_ROWS]
            yield hidden
            yield from rows[-_CONTEXT_ROWS:]
        else:
            yield from rows


def _render(template: str, spans: Iterable[Node | SpanKey], **context: object) -> str:
    services = sorted({span.service for span in spans})
    colours = {name: f"pg-service-{place % _COLOURS}" for place, name in enumerate(services)}
    return jinja.render(
        template, colours=colours, outline=trace_outline, duration=phrases.duration, **context
    )
