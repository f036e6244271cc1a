"""A field comparison as a table for a terminal or a CI log."""

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from analysis.field.comparison import FieldChange, FieldComparison, FieldMetric
from analysis.field.sentences import field_headline, phone_group_name
from analysis.reports import wording
from analysis.reports.comparison.terminal import VERDICT_STYLES
from analysis.stats.comparison import Verdict


def render_field_terminal(comparison: FieldComparison) -> Group:
    verdict = Text(comparison.verdict.upper(), f"bold {VERDICT_STYLES[comparison.verdict]}")
    parts: list[Text | Table] = [
        Text.assemble(verdict, ": ", wording.one_line(field_headline(comparison)))
    ]
    series: dict[tuple[str, str, str], list[FieldMetric]] = {}
    for row in comparison.metrics:
        series.setdefault((row.scenario, row.metric, row.unit), []).append(row)
    for rows in sorted(series.values(), key=_worst_first):
        median = rows[0]
        title = wording.one_line(f"{median.scenario}, {median.metric}")
        counts = "{:,} and {:,} samples".format(*median.samples)
        parts += [
            Text(),
            Text.assemble((title, "bold"), f": {counts}, {median.overlap_pct:.0f}% overlap"),
            _table(rows) if median.overlap_pct else Text(f"  No verdict: {median.reason}."),
        ]
    return Group(*parts)


def _worst_first(rows: list[FieldMetric]) -> tuple[bool, float]:
    worse = [abs(row.change_pct or 0) for row in rows if row.verdict is Verdict.REGRESSED]
    return not worse, -max(worse, default=0)


def _table(rows: list[FieldMetric]) -> Table:
    figures = (Column(it, justify="right") for it in ("Before", "After", "Change", "Interval"))
    table = Table(Column(overflow="fold"), *figures, "Verdict", box=None, header_style="dim")
    median = rows[0]
    for row in rows:
        table.add_row(row.statistic, *_cells(row, row.own_verdict, row.unit))
    if any(group.verdict is Verdict.REGRESSED for group in median.phones):
        for group in median.phones:
            name = wording.one_line(f"p50 on {phone_group_name(group)}")
            table.add_row(Text(name), *_cells(group, group.verdict, median.unit))
    return table


def _cells(change: FieldChange, verdict: Verdict, unit: str) -> list[Text]:
    sides = (change.before, change.after)
    texts = [
        *(wording.ABSENT if it is None else wording.quantity(it, unit) for it in sides),
        wording.ABSENT if change.change_pct is None else wording.percent(change.change_pct),
        " to ".join(f"{end:+z,.0f}%" for end in change.interval_pct or ()) or wording.ABSENT,
    ]
    return [*(Text(wording.one_line(it)) for it in texts), Text(verdict, VERDICT_STYLES[verdict])]
