"""The table of scenario by phone model, for a submission that several pools answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analysis.reports import wording
from analysis.reports.comparison.markdown import MAX_ROWS, escape
from analysis.reports.comparison.outline import short_names
from analysis.stats.comparison import Comparison, Verdict
from analysis.stats.sentences import counted
from analysis.values import Value

_WORST_FIRST = (
    Verdict.FAILED,
    Verdict.REGRESSED,
    Verdict.INCONCLUSIVE,
    Verdict.IMPROVED,
    Verdict.UNCHANGED,
)
_LONGEST_LABEL = 80


class ScenarioResult(Value):
    """What one pool found of one scenario, by its worst metric."""

    scenario: str
    verdict: Verdict
    change: str = ""
    """As a report words it."""
    gating: bool = True


class PoolResult(Value):
    """One pool's own part in a submission to several."""

    pool: str
    job: int
    url: str
    state: str
    verdict: Verdict | None
    """Null while its job is open."""
    blocks: bool | None
    accepted: bool
    scenarios: tuple[ScenarioResult, ...]


@dataclass(frozen=True)
class PoolCell:
    state: str
    """A verdict, `accepted` or `pending`. Empty where there is nothing to say."""
    text: str


@dataclass(frozen=True)
class PoolTable:
    pools: Sequence[PoolResult]
    totals: list[PoolCell]
    rows: list[tuple[str, list[PoolCell]]]
    """Worst first."""
    left_out: str


def scenario_results(comparison: Comparison) -> tuple[ScenarioResult, ...]:
    """Returns the worst result of each scenario, worst first."""
    failed = (it.scenario for it in comparison.failures if it.fails_after and it.scenario)
    found = [ScenarioResult(scenario=name, verdict=Verdict.FAILED) for name in failed]
    found += (
        ScenarioResult(
            scenario=it.scenario, verdict=it.verdict, change=wording.change(it), gating=it.gating
        )
        for it in comparison.metrics
        if it.gating or not it.explains
    )
    unjudged = [gap.scenario for gap in comparison.unjudged]
    found += (ScenarioResult(scenario=name, verdict=Verdict.INCONCLUSIVE) for name in unjudged)
    worst: dict[str, ScenarioResult] = {}
    for result in sorted(found, key=_rank):
        worst.setdefault(result.scenario, result)
    return tuple(worst.values())


def pool_table(pools: Sequence[PoolResult], most: int = MAX_ROWS) -> PoolTable:
    results = sorted((it for pool in pools for it in pool.scenarios), key=_rank)
    labels = short_names(it.scenario for it in results)
    columns = [{it.scenario: it for it in pool.scenarios} for pool in pools]
    rows = [
        (
            wording.clipped(label, _LONGEST_LABEL),
            [_cell(pool, column.get(name)) for pool, column in zip(pools, columns, strict=True)],
        )
        for name, label in list(labels.items())[:most]
    ]
    more = len(labels) - len(rows)
    left_out = f"{counted(more, 'more scenario')} left out, none of them worse." if more else ""
    return PoolTable(pools, list(map(_total, pools)), rows, left_out)


def pools_as_markdown(pools: Sequence[PoolResult], most: int = MAX_ROWS) -> str:
    table = pool_table(pools, most)

    def line(label: str, cells: Sequence[PoolCell]) -> str:
        is_red = (Verdict.FAILED, Verdict.REGRESSED).__contains__
        texts = (f"**{escape(it.text)}**" if is_red(it.state) else escape(it.text) for it in cells)
        return f"| {label} | {' | '.join(texts)} |"

    lines = [
        f"| Scenario | {' | '.join(f'[{escape(it.pool)}]({it.url})' for it in pools)} |",
        "|---" * (len(pools) + 1) + "|",
        line("**All**", table.totals),
        *(line(escape(label), cells) for label, cells in table.rows),
    ]
    return "\n\n".join(filter(None, ("\n".join(lines), table.left_out)))


def pools_as_text(pools: Sequence[PoolResult]) -> Iterator[str]:
    """Yields the table's lines, with its columns aligned."""
    table = pool_table(pools)
    rows = [["Scenario", *(wording.one_line(it.pool) for it in pools)]]
    rows += (
        [label, *(it.text for it in cells)] for label, cells in [("All", table.totals), *table.rows]
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "   ".join(map(str.ljust, row, widths)).rstrip()
    if table.left_out:
        yield table.left_out


def _rank(result: ScenarioResult) -> tuple[bool, int]:
    return not result.gating, _WORST_FIRST.index(result.verdict)


def _total(pool: PoolResult) -> PoolCell:
    if pool.verdict is None:
        return PoolCell("pending", "measuring")
    if pool.accepted:
        return PoolCell("accepted", "accepted")
    return PoolCell(pool.verdict, _word(pool.verdict))


def _cell(pool: PoolResult, result: ScenarioResult | None) -> PoolCell:
    if result is None:
        is_unanswered = pool.verdict in (None, Verdict.INCONCLUSIVE) and not pool.scenarios
        return _total(pool) if is_unanswered else PoolCell("", wording.ABSENT)
    parts = (_word(result.verdict), result.change, "" if result.gating else "(does not gate)")
    return PoolCell(result.verdict if result.gating else "", " ".join(filter(None, parts)))


def _word(verdict: Verdict) -> str:
    return "no verdict" if verdict is Verdict.INCONCLUSIVE else verdict
