"""Compares all iterations of one side's traces with all of the other's."""

from collections.abc import Iterator, Sequence

from analysis.stats.samples import Side
from analysis.traces.diff.changes import (
    Change,
    ChangeKind,
    NodeStatus,
    RawChange,
    TraceDiff,
    TraceSummary,
)
from analysis.traces.diff.graph import merged_graph, statuses_of
from analysis.traces.diff.latency import Latency
from analysis.traces.diff.renames import suggest_renames
from analysis.traces.diff.significance import MIN_ITERATIONS
from analysis.traces.diff.structure import Structure
from analysis.traces.diff.tallied_side import TalliedSide
from analysis.traces.flows import Flows, Sides, align_flows, align_traces
from analysis.traces.identity import NO_RULES, TraceRules
from analysis.traces.paths import NO_PATH, CallPaths, names_of
from analysis.traces.spans import Iteration

TOP_CHANGES = 3
MAX_WARNINGS = 5

_FEW_ITERATIONS = (
    "Latency was not compared, and a call that comes and goes can look like a change. "
    f"Both need at least {MIN_ITERATIONS} iterations a side; 10 is better."
)


def diff_traces(
    before: Sequence[Iteration],
    after: Sequence[Iteration],
    rules: TraceRules = NO_RULES,
    *,
    with_graph: bool = True,
) -> TraceDiff:
    """Compares two sides. Only a view needs the graph; all else is the same without it."""
    sides = align_traces(before, after, rules)
    return _diff(sides, len(before), len(after), with_graph)


def diff_flows(before: Flows, after: Flows, *, with_latency: bool = True) -> TraceDiff:
    """Returns what `diff_traces` would for the traces behind the two."""
    old, new = (len(flows.tallies) + flows.empty_iterations for flows in (before, after))
    return _diff(align_flows(before, after), old, new, with_graph=True, with_latency=with_latency)


def _diff(
    sides: Sides, before_runs: int, after_runs: int, with_graph: bool, with_latency: bool = True
) -> TraceDiff:
    failures = (
        *_failure(Side.BEFORE, len(sides.before), before_runs),
        *_failure(Side.AFTER, len(sides.after), after_runs),
    )
    if not sides.before or not sides.after:
        return TraceDiff(
            summary=TraceSummary(
                sentence="The traces could not be compared.",
                before_iterations=len(sides.before),
                after_iterations=len(sides.after),
                failures=failures,
            )
        )
    paths = sides.paths
    before, after = (
        TalliedSide(sides.before, paths.parents),
        TalliedSide(sides.after, paths.parents),
    )
    findings, warnings = _find(paths, before, after, with_latency)
    summary = TraceSummary(
        sentence=_headline(findings),
        before_iterations=before.iterations,
        after_iterations=after.iterations,
        edges=len(paths.parents),
        edges_changed_pct=_changed_pct(statuses_of(paths.parents, before, after, findings)),
        flows_added=_flows(paths, findings, ChangeKind.ADDED),
        flows_removed=_flows(paths, findings, ChangeKind.REMOVED),
        new_errors=sum(_is_new_error(finding, after) for finding in findings),
        top_changes=tuple(finding.sentence for finding in findings[:TOP_CHANGES]),
        failures=failures,
        warnings=tuple(warnings),
    )
    # Validating would only copy the graph, which takes as long as making it.
    return TraceDiff.model_construct(
        changes=tuple(_change(paths, finding) for finding in findings),
        renames=suggest_renames(paths, findings),
        summary=summary,
        graph=merged_graph(paths, before, after, findings) if with_graph else (),
    )


def _find(
    paths: CallPaths, before: TalliedSide, after: TalliedSide, with_latency: bool
) -> tuple[list[RawChange], list[str]]:
    structure = Structure(paths, before, after)
    findings, warnings = structure.errors()
    findings += structure.changed_calls()
    if hidden := warnings[MAX_WARNINGS:]:
        warnings[MAX_WARNINGS:] = [f"Spans that failed as seldom, and are left out: {len(hidden)}."]
    if min(before.iterations, after.iterations) < MIN_ITERATIONS:
        warnings.append(_FEW_ITERATIONS)
    elif with_latency:
        findings += Latency(paths, before, after).shifts()
    findings.sort(key=lambda found: (_tier(found, after), -abs(found.added_ns), found.path))
    return findings, warnings


def _tier(finding: RawChange, after: TalliedSide) -> int:
    """Errors, then more work, then lost calls, and last what only got faster."""
    if _is_new_error(finding, after):
        return 0
    if finding.kind is ChangeKind.LATENCY:
        return 1 if finding.added_ns > 0 else 3
    return 1 if finding.after > finding.before else 2


def _is_new_error(finding: RawChange, after: TalliedSide) -> bool:
    is_new = finding.kind in (ChangeKind.ERROR, ChangeKind.ADDED)
    return is_new and after.sums.errors[finding.path] > 0


def _change(paths: CallPaths, finding: RawChange) -> Change:
    return Change(
        kind=finding.kind,
        path=names_of(finding.path, paths.parents, paths.identities),
        before=finding.before,
        after=finding.after,
        service=paths.identities[finding.path].service,
        sentence=finding.sentence,
    )


def _headline(findings: Sequence[RawChange]) -> str:
    if not findings:
        return "Nothing changed in the traces."
    if len(findings) == 1:
        return f"One change: {findings[0].sentence}."
    return f"{len(findings):,} changes. The worst: {findings[0].sentence}."


def _changed_pct(statuses: list[NodeStatus]) -> float:
    """Returns the share of edges that changed. Each path is one: the call that leads to it."""
    changed = (
        len(statuses) - statuses.count(NodeStatus.SAME) - statuses.count(NodeStatus.OCCASIONAL)
    )
    return 100 * changed / len(statuses) if statuses else 0.0


def _flows(paths: CallPaths, findings: Sequence[RawChange], kind: ChangeKind) -> tuple[str, ...]:
    found = (finding.path for finding in findings if finding.kind is kind)
    return tuple(paths.identities[path].title for path in found if paths.parents[path] == NO_PATH)


def _failure(side: Side, collected: int, runs: int) -> Iterator[str]:
    if not collected:
        yield f"No traces were collected on {side}."
    elif collected < runs:
        yield f"No traces were collected in {runs - collected} of {runs} iterations on {side}."
