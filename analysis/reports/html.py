"""A comparison as HTML: a fragment for the server's pages, or a page that stands alone."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.reports import outline, wording
from analysis.reports.plots import IntervalPlot, SamplePlot, plot_interval, plot_samples
from analysis.stats.comparison import Comparison, MetricComparison, Verdict
from analysis.stats.samples import SCREENING_ROUND, Measurements, Samples, Side
from analysis.stats.sentences import counted

MAX_PLOTTED_METRICS = 300
"""The worst ones. More would make a page too heavy to open."""

EvidenceUrl = Callable[[str], str | None]
"""The address of a path within the evidence, if it has one."""

_Blocks = dict[Side, list[Samples]]
_TALLIED = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.IMPROVED, Verdict.UNCHANGED)


@dataclass(frozen=True)
class _Row:
    metric: MetricComparison
    interval: IntervalPlot | None
    samples: SamplePlot | None
    is_open: bool


def render_body(
    comparison: Comparison, measurements: Measurements, evidence_url: EvidenceUrl | None = None
) -> str:
    """Escaped, and styled by the classes of `pacegate/report.css` alone."""
    rows = _rows(comparison, measurements)
    gating = Counter(metric.verdict for metric in comparison.metrics if metric.gating)
    return _render(
        "body.html",
        comparison=comparison,
        headline=outline.headline(comparison),
        tally=[(verdict, gating[verdict]) for verdict in _TALLIED],
        not_gating=len(comparison.metrics) - gating.total(),
        is_virtual=any(phone.virtual for phone in comparison.conditions),
        warnings=outline.general_warnings(comparison),
        sections=[
            (section, [rows[metric.scenario, metric.metric] for metric in section.metrics])
            for section in outline.sections(comparison, comparison.metrics)
        ],
        unplotted=max(0, len(comparison.metrics) - MAX_PLOTTED_METRICS),
        evidence_url=evidence_url,
    )


def render_page(
    comparison: Comparison, measurements: Measurements, evidence_url: EvidenceUrl | None = None
) -> str:
    stylesheet = files("analysis.reports") / "static" / "pacegate" / "report.css"
    return _render(
        "page.html",
        comparison=comparison,
        stylesheet=stylesheet.read_text(encoding="utf-8"),
        body=render_body(comparison, measurements, evidence_url),
    )


def _rows(comparison: Comparison, measurements: Measurements) -> dict[tuple[str, str], _Row]:
    blocks = _blocks_by_metric(measurements)
    first_gating = next((metric for metric in comparison.metrics if metric.gating), None)
    rows = {}
    for rank, metric in enumerate(comparison.metrics):
        sides = blocks[metric.scenario, metric.metric]
        needs_a_look = metric.verdict in (Verdict.REGRESSED, Verdict.INCONCLUSIVE)
        rows[metric.scenario, metric.metric] = _Row(
            metric=metric,
            interval=plot_interval(metric),
            samples=plot_samples(metric, sides) if rank < MAX_PLOTTED_METRICS else None,
            is_open=metric is first_gating or (metric.gating and needs_a_look),
        )
    return rows


def _blocks_by_metric(measurements: Measurements) -> dict[tuple[str, str], _Blocks]:
    """Stored samples are the before side of the screening round, where there was one."""
    found: dict[tuple[str, str], _Blocks] = defaultdict(lambda: defaultdict(list))
    for side in Side:
        for block in measurements.of(side):
            found[block.scenario, block.metric][side].append(block)
    for block in measurements.stored:
        sides = found[block.scenario, block.metric]
        if any(after.round == SCREENING_ROUND for after in sides[Side.AFTER]):
            sides[Side.BEFORE].append(block.model_copy(update={"round": SCREENING_ROUND}))
    return found


def _render(template: str, **context: object) -> str:
    return wording.printable(_environment().get_template(template).render(context))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("analysis.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(wording=wording, counted=counted)
    return environment
