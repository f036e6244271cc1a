"""A comparison as a table for a terminal or a CI log. Colour only repeats what the words say."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from analysis.reports import outline, wording
from analysis.stats.comparison import Comparison, Failure, MetricComparison, Verdict

MAX_ROWS = 25
MAX_DETAIL_LINES = 6

_HEADINGS = ("Before", "After", "Change", "Interval")
_GAP = "  "
_VERDICT_WIDTH = len("inconclusive*")
_STYLES = {
    Verdict.FAILED: "bold red",
    Verdict.REGRESSED: "bold red",
    Verdict.INCONCLUSIVE: "yellow",
    Verdict.IMPROVED: "green",
    Verdict.UNCHANGED: "",
}


def render_terminal(comparison: Comparison, width: int) -> RenderableType:
    headline = Text.assemble(
        (comparison.verdict.upper(), f"bold {_STYLES[comparison.verdict]}"),
        f": {wording.one_line(comparison.sentence)}",
    )
    paragraphs: list[list[RenderableType]] = [
        [headline],
        *(list(_failure(failure)) for failure in comparison.failures),
        list(_table(comparison, width)),
        list(_footnotes(comparison)),
    ]
    lines = [line for paragraph in paragraphs if paragraph for line in (Text(), *paragraph)]
    return Group(*lines[1:])


def _failure(failure: Failure) -> Iterator[RenderableType]:
    yield Text(wording.failure_title(failure), "bold red")
    yield _indented(wording.printable(failure.message), 2)
    detail = wording.printable(failure.detail).splitlines()
    for line in detail[:MAX_DETAIL_LINES]:
        yield _indented(line.strip(), 4, "dim")
    if hidden := detail[MAX_DETAIL_LINES:]:
        yield _indented(f"({wording.counted(len(hidden), 'more line')})", 4, "dim")


def _table(comparison: Comparison, width: int) -> Iterator[RenderableType]:
    """Scenarios head their metrics: a Jetpack name alone would fill half of 80 columns."""
    shown, hidden = comparison.metrics[:MAX_ROWS], comparison.metrics[MAX_ROWS:]
    if not shown:
        return
    widths = _column_widths(shown, width)
    shared = outline.shared_warnings(comparison)
    yield Text(f"{_aligned('', _HEADINGS, widths)}Verdict", "dim")
    for section in outline.sections(comparison, shown):
        usual = wording.threshold(section.metrics[0])
        yield Text.assemble((section.label, "bold"), (f" (threshold {usual})", "dim"))
        for metric in section.metrics:
            yield from _row(metric, widths)
            if wording.threshold(metric) != usual:
                yield _indented(f"Its threshold is {wording.threshold(metric)}.", 4, "dim")
            for warning in outline.own_warnings(metric, shared):
                yield _indented(warning, 4, "dim")
    if not all(metric.gating for metric in shown):
        yield Text("* does not gate", "dim")
    if hidden:
        yield Text(f"{wording.left_out(hidden)} The reports and --json have them all.")


def _row(metric: MetricComparison, widths: list[int]) -> Iterator[RenderableType]:
    name = _name(metric)
    if cell_len(name) > widths[0]:
        yield Text(name)
        name = ""
    verdict = (metric.verdict, _STYLES[metric.verdict]) if metric.gating else f"{metric.verdict}*"
    yield Text.assemble(_aligned(name, _figures(metric), widths), verdict)


def _column_widths(metrics: tuple[MetricComparison, ...], width: int) -> list[int]:
    columns = zip(_HEADINGS, *map(_figures, metrics), strict=True)
    figures = [max(map(cell_len, column)) for column in columns]
    room = width - sum(figures) - len(_GAP) * (len(figures) + 1) - _VERDICT_WIDTH
    names = (cell_len(_name(metric)) for metric in metrics)
    return [max((length for length in names if length <= room), default=0), *figures]


def _aligned(name: str, figures: tuple[str, ...], widths: list[int]) -> str:
    cells = [name + " " * (widths[0] - cell_len(name))]
    for figure, width in zip(figures, widths[1:], strict=True):
        cells.append(" " * (width - cell_len(figure)) + figure)
    return _GAP.join(cells) + _GAP


def _name(metric: MetricComparison) -> str:
    return f"  {wording.one_line(metric.metric)}"


def _figures(metric: MetricComparison) -> tuple[str, ...]:
    return (
        wording.median(metric.before, metric),
        wording.median(metric.after, metric),
        wording.change(metric),
        wording.interval(metric),
    )


def _footnotes(comparison: Comparison) -> Iterator[RenderableType]:
    for conditions in comparison.conditions:
        yield Text(f"Phone: {wording.phone(conditions)}", "dim")
    for warning in outline.general_warnings(comparison):
        yield Text.assemble(("Note: ", "yellow"), warning)


def _indented(text: str, columns: int, style: str = "") -> RenderableType:
    return Padding.indent(Text(text, style), columns)
