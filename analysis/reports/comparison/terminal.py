"""A comparison as a table for a terminal or a CI log. Colour only repeats what the words say."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from analysis.reports import wording
from analysis.reports.comparison import outline
from analysis.stats.comparison import Comparison, Failure, MetricComparison, Verdict
from analysis.stats.sentences import counted

MAX_ROWS = 25
MAX_DETAIL_LINES = 6

_GAP = "  "
VERDICT_STYLES = {
    Verdict.FAILED: "bold red",
    Verdict.REGRESSED: "bold red",
    Verdict.INCONCLUSIVE: "yellow",
    Verdict.IMPROVED: "green",
    Verdict.UNCHANGED: "",
}
_FIGURES: dict[str, Callable[[MetricComparison], str]] = {
    "Before": lambda metric: wording.median(metric.before, metric),
    "After": lambda metric: wording.median(metric.after, metric),
    "Change": wording.change,
    "Interval": wording.interval,
}


@dataclass(frozen=True)
class _Layout:
    name_width: int
    figure_widths: dict[str, int]
    """By heading."""

    def line(self, name: str, figure_under: Callable[[str], str]) -> str:
        cells = [name + " " * (self.name_width - cell_len(name))]
        for heading, width in self.figure_widths.items():
            figure = figure_under(heading)
            cells.append(" " * (width - cell_len(figure)) + figure)
        return _GAP.join(cells) + _GAP


def render_terminal(comparison: Comparison, width: int) -> Text:
    """Returns text wrapped to `width`, but for names and stacks, which stay whole to be copied."""
    first, *rest = outline.opening(comparison)
    headline = _wrapped(f"{comparison.verdict.upper()}: {first}", width)
    headline.stylize(f"bold {VERDICT_STYLES[comparison.verdict]}", 0, len(comparison.verdict))
    paragraphs = [
        [headline, *(_wrapped(sentence, width) for sentence in rest)],
        *(list(_failure(failure, width)) for failure in comparison.failures),
        list(_table(comparison, width)),
        [_wrapped(note, width, style="yellow") for note in outline.gate_notes(comparison)],
        list(_why(comparison, width)),
        list(_footnotes(comparison, width)),
    ]
    return Text("\n\n").join(Text("\n").join(lines) for lines in paragraphs if lines)


def _failure(failure: Failure, width: int) -> Iterator[Text]:
    yield Text(wording.failure_title(failure), "bold red")
    for line in failure.message.splitlines():
        yield _wrapped(line, width, indent=2)
    detail = failure.detail.strip().splitlines()
    for line in detail[:MAX_DETAIL_LINES]:
        yield Text(f"    {wording.one_line(line)}", "dim")
    if hidden := detail[MAX_DETAIL_LINES:]:
        yield Text(f"    ({counted(len(hidden), 'more line')})", "dim")


def _table(comparison: Comparison, width: int) -> Iterator[Text]:
    """Yields the metrics under their scenarios: a Jetpack name would fill half of 80 columns."""
    shown, hidden = outline.worth_a_row(comparison, MAX_ROWS)
    if not shown:
        return
    layout = _layout(shown, width)
    yield Text(layout.line("", str) + "Verdict", "dim")
    for section in outline.sections(comparison, shown):
        usual = wording.threshold(section.metrics[0])
        yield Text.assemble((section.label, "bold"), (f" (threshold {usual})", "dim"))
        for metric in section.metrics:
            yield from _row(metric, layout)
            own = wording.threshold(metric)
            for note in metric.warnings + (() if own == usual else (f"Its threshold is {own}.",)):
                yield _wrapped(note, width, indent=4, style="dim")
    if not all(metric.gating for metric in shown):
        yield Text("* does not gate", "dim")
    if hidden:
        yield _wrapped(f"{wording.left_out(hidden)} The reports and --json have them all.", width)


def _row(metric: MetricComparison, layout: _Layout) -> Iterator[Text]:
    name = _name(metric)
    if cell_len(name) > layout.name_width:
        yield Text(name)
        name = ""
    figures = layout.line(name, lambda heading: _FIGURES[heading](metric))
    yield Text.assemble(
        figures, (_verdict(metric), VERDICT_STYLES[metric.verdict] if metric.gating else "")
    )


def _layout(metrics: Sequence[MetricComparison], width: int) -> _Layout:
    """Fits the columns. If names do not fit, the interval goes; a longer name gets its own line."""
    widths = {
        heading: max(map(cell_len, (heading, *map(figure, metrics))))
        for heading, figure in _FIGURES.items()
    }
    names = [cell_len(_name(metric)) for metric in metrics]
    verdict_width = max(len(_verdict(metric)) for metric in metrics)
    room = width - verdict_width - sum(widths.values()) - len(_GAP) * (len(widths) + 1)
    if max(names) > room:
        room += widths.pop("Interval") + len(_GAP)
    return _Layout(max((name for name in names if name <= room), default=0), widths)


def _name(metric: MetricComparison) -> str:
    return f"  {wording.one_line(metric.metric)}"


def _verdict(metric: MetricComparison) -> str:
    return f"{metric.verdict}{'' if metric.gating else '*'}"


def _why(comparison: Comparison, width: int) -> Iterator[Text]:
    reasons = outline.reasons(comparison)
    if reasons:
        yield Text(wording.WHY, "bold")
    indent = max((len(label) for label, _ in reasons), default=0) + 2 * len(_GAP)
    for label, sentence in reasons:
        lines = _wrapped(sentence, width, indent=indent)
        yield Text.assemble((f"{_GAP}{label}".ljust(indent), "dim"), lines[indent:])


def _footnotes(comparison: Comparison, width: int) -> Iterator[Text]:
    for phone in outline.phones(comparison):
        yield _wrapped(phone, width, style="dim")
    for warning in outline.general_warnings(comparison):
        note = _wrapped(f"Note: {warning}", width)
        note.stylize("yellow", 0, len("Note:"))
        yield note


def _wrapped(text: str, width: int, *, indent: int = 0, style: str = "") -> Text:
    lines = textwrap.fill(
        wording.one_line(text),
        max(width - indent, 1),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return Text(textwrap.indent(lines, " " * indent), style)
