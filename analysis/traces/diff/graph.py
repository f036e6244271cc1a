"""Merges the call paths of two sides into one graph, and marks the changes on it."""

from collections.abc import Sequence

from analysis.traces.diff.changes import ChangeKind, Node, NodeStatus, RawChange
from analysis.traces.diff.tallied_side import TalliedSide
from analysis.traces.flows import Flows, align_flows
from analysis.traces.paths import NO_PATH, CallPaths, flow_roots

_STATUSES = {ChangeKind.ADDED: NodeStatus.ADDED, ChangeKind.REMOVED: NodeStatus.REMOVED}


def merged_graph(
    paths: CallPaths, before: TalliedSide, after: TalliedSide, findings: Sequence[RawChange]
) -> tuple[Node, ...]:
    roots = flow_roots(paths.parents)
    changes: list[tuple[int, ...]] = [()] * len(roots)
    for place, finding in enumerate(findings):
        changes[finding.path] += (place,)
    rows = zip(
        paths.parents,
        [identity.title for identity in paths.identities],
        [identity.service for identity in paths.identities],
        statuses_of(paths.parents, before, after, findings),
        before.mean_calls(roots),
        after.mean_calls(roots),
        before.mean_call_ms(),
        after.mean_call_ms(),
        changes,
        strict=True,
    )
    return tuple(map(Node._make, rows))


def graph_of(flows: Flows) -> tuple[Node, ...]:
    """Returns one build's graph, with that build as both sides."""
    if not flows.tallies:
        return ()
    paths, tallies, _ = align_flows(flows, Flows())
    side = TalliedSide(tallies, paths.parents)
    return merged_graph(paths, side, side, ())


def statuses_of(
    parents: Sequence[int], before: TalliedSide, after: TalliedSide, findings: Sequence[RawChange]
) -> list[NodeStatus]:
    """Returns each path's status. All that an added or removed span calls shares its status."""
    statuses = [NodeStatus.SAME] * len(parents)
    for path, (were, are) in enumerate(zip(before.sums.calls, after.sums.calls, strict=True)):
        if not were or not are:
            statuses[path] = NodeStatus.OCCASIONAL
    for finding in findings:
        statuses[finding.path] = _STATUSES.get(finding.kind, NodeStatus.CHANGED)
    if findings:
        inherited = set(_STATUSES.values())
        for path, parent in enumerate(parents):
            if parent != NO_PATH and statuses[parent] in inherited:
                statuses[path] = statuses[parent]
    return statuses
