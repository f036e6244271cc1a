"""A behaviour diff as a table for a terminal or a CI log, with the differing inputs below it."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from analysis.behaviour.diff import BehaviourDiff, BehaviourVerdict, FunctionDiff
from analysis.reports.behaviour import wording as words
from analysis.reports.wording import one_line
from analysis.stats.sentences import counted

MAX_FUNCTIONS = 40
MAX_INPUTS = 5
MAX_VALUE_CHARS = 200

_STYLES = {
    BehaviourVerdict.DEVIATES: "bold red",
    BehaviourVerdict.INCOMPARABLE: "yellow",
    BehaviourVerdict.SAME: "",
}


def render_behaviour_terminal(diff: BehaviourDiff) -> RenderableType:
    verdict = diff.verdict.upper(), f"bold {_STYLES[diff.verdict]}"
    parts: list[RenderableType] = [Text.assemble(verdict, f": {words.headline(diff)}")]
    shown, hidden = diff.functions[:MAX_FUNCTIONS], diff.functions[MAX_FUNCTIONS:]
    if shown:
        parts += [Text(), _table(shown)]
    if hidden:
        parts.append(Text(f"And {counted(len(hidden), 'more function')}. --json has them all."))
    for function in shown:
        if function.verdict is not BehaviourVerdict.SAME:
            parts += [Text(), Text(one_line(function.name), "bold")]
            parts += (Padding.indent(detail, 2) for detail in _details(function))
    if diff.ignored:
        parts += [Text(), Text(one_line(f"Ignored: {', '.join(diff.ignored)}"), "dim")]
    return Group(*parts)


def _table(functions: tuple[FunctionDiff, ...]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("Function", overflow="fold")
    for heading in ("Shared inputs", "Agree", "Covered"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    for function in functions:
        table.add_row(
            Text(one_line(function.name)),
            str(function.shared),
            words.share(function.agree_pct),
            words.share(function.covered_pct),
            Text(function.verdict, _STYLES[function.verdict]),
        )
    return table


def _details(function: FunctionDiff) -> Iterator[RenderableType]:
    if explanation := words.explanation(function):
        yield Text(explanation)
    rows = []
    for difference in function.differences[:MAX_INPUTS]:
        before, after = words.contrast(difference.before, difference.after, MAX_VALUE_CHARS)
        given = words.input_of(function, difference.input, MAX_VALUE_CHARS)
        rows += [("input", given), ("  before", before), ("  after", after)]
    for torn in function.self_disagreements[:MAX_INPUTS]:
        outputs = words.contrast(torn.outputs[0], torn.outputs[1], MAX_VALUE_CHARS)
        given = words.input_of(function, torn.input, MAX_VALUE_CHARS)
        rows += [("input", given), (f"  {torn.side}", outputs[0]), ("  and", outputs[1])]
        if others := len(torn.outputs[2:]) + torn.outputs_left_out:
            rows.append(("  and", counted(others, "other output")))
    if rows:
        yield _labelled(rows)
    hidden = len(function.differences[MAX_INPUTS:] + function.self_disagreements[MAX_INPUTS:])
    if hidden := hidden + function.differences_left_out + function.self_disagreements_left_out:
        yield Text(f"And {counted(hidden, 'more input')}.", "dim")


def _labelled(rows: list[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, Text(text))
    return grid
