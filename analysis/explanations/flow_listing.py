"""One build's flows as documentation. Its JSON is a public format."""

from collections.abc import Iterator, Mapping

from analysis.explanations.explanation import Observed, Source
from analysis.traces.diff.graph import graph_of
from analysis.traces.flows import Flows
from analysis.values import Value


class ListedPath(Value):
    parent: int | None
    """Its place in the list, which is always earlier. None for the root of a flow."""
    title: str
    service: str
    calls: float
    """The mean, in an iteration."""
    mean_ms: float | None
    """Of a call. None for a request that only the mock server saw."""


class ListedScenario(Value):
    scenario: str
    source: Source
    iterations: int
    paths: tuple[ListedPath, ...]


class FlowListing(Value):
    virtual: bool
    """True if any of it ran on a virtual phone, whose timings are simulated."""
    scenarios: tuple[ListedScenario, ...]


def best_flows(observed: Mapping[str, Observed]) -> Iterator[tuple[str, Source, Flows]]:
    """Yields each scenario that has flows, with the best source of them."""
    for scenario, seen in observed.items():
        if source := seen.best_source:
            yield scenario, source, seen.flows[source]


def list_flows(observed: Mapping[str, Observed], *, virtual: bool) -> FlowListing:
    scenarios = (
        ListedScenario(
            scenario=name, source=source, iterations=len(flows.tallies), paths=_paths(flows)
        )
        for name, source, flows in best_flows(observed)
    )
    return FlowListing(virtual=virtual, scenarios=tuple(scenarios))


def _paths(flows: Flows) -> tuple[ListedPath, ...]:
    return tuple(
        ListedPath(
            parent=node.parent if node.parent >= 0 else None,
            title=node.title,
            service=node.service,
            calls=node.after_calls,
            mean_ms=node.after_ms,
        )
        for node in graph_of(flows)
    )
