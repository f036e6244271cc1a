"""A trace diff for a terminal or a CI log. Colour only repeats what the marks say."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from analysis.reports import wording
from analysis.reports.traces.outline import MARKS, MAX_CHANGES, OutlineRow, evidence, outline
from analysis.stats.sentences import counted
from analysis.traces.diff.changes import ChangeKind, TraceDiff

_STYLES = {
    None: "",
    ChangeKind.ADDED: "green",
    ChangeKind.REMOVED: "red",
    ChangeKind.COUNT: "yellow",
    ChangeKind.ERROR: "bold red",
    ChangeKind.LATENCY: "yellow",
}
_MAX_INDENTS = 20


def render_terminal(diff: TraceDiff) -> RenderableType:
    paragraphs = [list(_changes(diff)), list(_tree(diff)), list(_footnotes(diff))]
    lines = [line for paragraph in paragraphs if paragraph for line in (Text(), *paragraph)]
    return Group(*lines[1:])


def _changes(diff: TraceDiff) -> Iterator[Text]:
    if not diff.changes:
        yield Text(diff.summary.sentence, "bold")
        return
    yield Text(f"{counted(len(diff.changes), 'change')}, worst first:", "bold")
    for change in diff.changes[:MAX_CHANGES]:
        mark = MARKS[change.kind], _STYLES[change.kind]
        yield Text.assemble(mark, " ", wording.one_line(change.sentence))
    if hidden := diff.changes[MAX_CHANGES:]:
        yield Text(f"{counted(len(hidden), 'more change')} left out. --json lists all.", "dim")
    for rename in diff.renames[:MAX_CHANGES]:
        yield Text(f"? {wording.one_line(rename.sentence)}")


def _tree(diff: TraceDiff) -> Iterator[Text]:
    rows = outline(diff) if diff.changes else []
    for row, guide in zip(rows, _guides(rows), strict=True):
        style = _STYLES[row.kind]
        line = Text.assemble((f"{MARKS[row.kind]} " if row.kind else "  ", style), (guide, "dim"))
        line.append(row.title, style if row.node else "dim")
        line.append(f"  {row.facts}", style or "dim")
        if row.enters:
            line.append(f"  [{row.enters}]", "cyan")
        if row.folded:
            line.append(f"  ({row.folded})", "dim")
        line.rstrip()
        yield line


def _guides(rows: list[OutlineRow]) -> list[str]:
    """Returns the tree's lines, drawn bottom up, where it is known which levels have more rows."""
    guides = []
    to_come: set[int] = set()
    for row in reversed(rows):
        levels = range(1, row.depth)[:_MAX_INDENTS]
        trunk = "".join("│ " if level in to_come else "  " for level in levels)
        guides.append(trunk + ("├ " if row.depth in to_come else "└ ") if row.depth else "")
        to_come = {level for level in to_come if level < row.depth} | {row.depth}
    return guides[::-1]


def _footnotes(diff: TraceDiff) -> Iterator[Text]:
    summary = diff.summary
    if summary.compared:
        share = f"{summary.edges_changed_pct:.3g}% of {counted(summary.edges, 'edge')} changed"
        yield Text(f"{share}; {evidence(summary)}.", "dim")
    for note in (*summary.failures, *summary.warnings):
        yield Text(wording.one_line(note), "yellow")
