"""What one build does: its call paths, tallied per iteration, and a sample trace of each flow.

A flow is a root with all that it calls. `Flows` is flat and free of ids, so it can be stored,
browsed, and compared with that of any other build.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from analysis.traces.identity import NO_RULES, SpanKey, TraceRules
from analysis.traces.paths import NO_PATH, CallPaths
from analysis.traces.spans import Iteration, Span
from analysis.traces.tallies import PathTally, roots_of, tally_sides
from analysis.values import Value

MAX_SAMPLE_SPANS = 2_000


class SampleSpan(NamedTuple):
    path: int
    start_ns: int
    """From the start of the root."""
    duration_ns: int | None
    error: str


class Sample(Value):
    """One trace of a flow: the one whose duration is the median."""

    spans: tuple[SampleSpan, ...]
    """Depth first, so the root comes first."""
    left_out: int = 0


class Flows(Value):
    parents: tuple[int, ...] = ()
    """By path number, as `CallPaths` gives them."""
    identities: tuple[SpanKey, ...] = ()
    callers_of_excluded: tuple[int, ...] = ()
    tallies: tuple[PathTally, ...] = ()
    """One for each iteration that has spans."""
    empty_iterations: int = 0
    samples: tuple[Sample, ...] = ()

    def tallies_among(self, paths: CallPaths, numbers: Sequence[int]) -> list[PathTally]:
        """The tallies, renumbered. `numbers` is what `paths.adopt` gave for these paths."""
        places = [NO_PATH] * len(paths.parents)
        for place, number in enumerate(numbers):
            places[number] = place
        return [
            PathTally(*([0 if at == NO_PATH else column[at] for at in places] for column in tally))
            for tally in self.tallies
        ]


class Sides(NamedTuple):
    """Two sides, tallied over the same paths."""

    paths: CallPaths
    before: list[PathTally]
    after: list[PathTally]


def aggregate(iterations: Sequence[Iteration], rules: TraceRules = NO_RULES) -> Flows:
    paths = CallPaths(rules)
    [tallies] = tally_sides(paths, iterations)
    return Flows(
        parents=tuple(paths.parents),
        identities=tuple(paths.identities),
        callers_of_excluded=tuple(sorted(paths.callers_of_excluded - {NO_PATH})),
        tallies=tuple(tallies),
        empty_iterations=len(iterations) - len(tallies),
        samples=tuple(_sample(paths, root) for root in _median_roots(paths, iterations)),
    )


def align_traces(
    before: Sequence[Iteration], after: Sequence[Iteration], rules: TraceRules = NO_RULES
) -> Sides:
    paths = CallPaths(rules)
    return Sides(paths, *tally_sides(paths, before, after))


def align_flows(before: Flows, after: Flows) -> Sides:
    """Gives what `align_traces` would have given for the traces behind the two."""
    paths = CallPaths()
    adopted = [(flows, paths.adopt(flows.parents, flows.identities)) for flows in (before, after)]
    for flows, numbers in adopted:
        paths.callers_of_excluded.update(numbers[path] for path in flows.callers_of_excluded)
    return Sides(paths, *(flows.tallies_among(paths, numbers) for flows, numbers in adopted))


def _median_roots(paths: CallPaths, iterations: Sequence[Iteration]) -> list[Span]:
    flows: dict[int, list[Span]] = defaultdict(list)
    for iteration in iterations:
        for root in roots_of(iteration):
            for _, path in islice(paths.walk([root]), 1):
                flows[path].append(root)
    return [
        sorted(roots, key=lambda root: root.duration_ns or 0)[len(roots) // 2]
        for roots in flows.values()
    ]


def _sample(paths: CallPaths, root: Span) -> Sample:
    visits = paths.walk([root])
    spans = tuple(
        SampleSpan(path, span.start_ns - root.start_ns, span.duration_ns, span.error)
        for span, path in islice(visits, MAX_SAMPLE_SPANS)
    )
    return Sample(spans=spans, left_out=sum(1 for _ in visits))
