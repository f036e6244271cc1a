"""Compares what two builds were seen to do, whether in one job or in two."""

from collections.abc import Iterable, Mapping, Sequence

from analysis.behaviour.diff import diff_behaviour
from analysis.explanations.explanation import Explanation, Observed, ScenarioExplanation, Source
from analysis.stats.samples import Side
from analysis.stats.sentences import counted
from analysis.traces.diff.changes import Change, ChangeKind, TraceSummary
from analysis.traces.diff.comparison import TOP_CHANGES, diff_flows
from analysis.traces.flows import Flows


def compare_builds(
    before: Mapping[str, Observed],
    after: Mapping[str, Observed],
    ignore: Sequence[str],
    *,
    with_latency: bool,
) -> Explanation:
    """Compares two builds in each scenario that either was observed in."""
    scenarios = []
    for name in sorted({*before, *after}):
        old, new = before.get(name, Observed()), after.get(name, Observed())
        scenarios.append(compare_scenario(name, old, new, ignore, with_latency=with_latency))
    scenarios.sort(key=_harm, reverse=True)
    return Explanation(summary=summarise(scenarios), scenarios=tuple(scenarios))


def compare_scenario(
    name: str,
    before: Observed,
    after: Observed,
    ignore: Sequence[str],
    *,
    with_latency: bool = True,
) -> ScenarioExplanation:
    source = _source(before, after)
    sides = {Side.BEFORE: before, Side.AFTER: after}
    flows = {side: seen.flows.get(source, Flows()) for side, seen in sides.items() if source}
    traces = diff_flows(*flows.values(), with_latency=with_latency) if flows else None
    behaviour = diff_behaviour(before.behaviour, after.behaviour, ignore)
    return ScenarioExplanation(
        scenario=name,
        source=source,
        traces=traces,
        behaviour=behaviour if behaviour.functions else None,
        failures=traces.summary.failures if traces else (),
        drawing=flows if traces and traces.changes else {},
    )


def ranked_changes(scenarios: Iterable[ScenarioExplanation]) -> list[tuple[str, Change]]:
    """Ranks trace changes: new errors, then each scenario's worst before any second worst."""
    found = [
        (change.kind is not ChangeKind.ERROR, rank, entry.scenario, change)
        for entry in scenarios
        for rank, change in enumerate(entry.traces.changes if entry.traces else ())
    ]
    return [(scenario, change) for _, _, scenario, change in sorted(found, key=lambda it: it[:2])]


def summarise(scenarios: Sequence[ScenarioExplanation]) -> TraceSummary | None:
    parts = [entry.traces.summary for entry in scenarios if entry.traces]
    failures = [f"{entry.scenario}: {text}" for entry in scenarios for text in entry.failures]
    if not parts and not failures:
        return None
    changes = [f"{scenario}: {change.sentence}" for scenario, change in ranked_changes(scenarios)]
    edges = sum(part.edges for part in parts)
    changed_pct = sum(part.edges * part.edges_changed_pct for part in parts) / (edges or 1)
    return TraceSummary(
        sentence=_sentence(len(changes), sum(part.compared for part in parts)),
        before_iterations=sum(part.before_iterations for part in parts),
        after_iterations=sum(part.after_iterations for part in parts),
        edges=edges,
        edges_changed_pct=changed_pct,
        flows_added=tuple(flow for part in parts for flow in part.flows_added),
        flows_removed=tuple(flow for part in parts for flow in part.flows_removed),
        new_errors=sum(part.new_errors for part in parts),
        top_changes=tuple(changes[:TOP_CHANGES]),
        failures=tuple(failures),
        warnings=tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )


def _harm(entry: ScenarioExplanation) -> tuple[int, bool, int]:
    new_errors = entry.traces.summary.new_errors if entry.traces else 0
    return new_errors, entry.has_trace_changes, len(entry.deviations)


def _source(before: Observed, after: Observed) -> Source | None:
    """Returns the best source of spans that both sides have, or else one side's."""
    shared = (source for source in Source if before.has(source) and after.has(source))
    return next(shared, after.best_source or before.best_source)


def _sentence(changes: int, compared: int) -> str:
    if not compared:
        return "The traces could not be compared."
    found = counted(changes, "change") if changes else "Nothing changed"
    return f"{found} in the traces of {counted(compared, 'scenario')}."
