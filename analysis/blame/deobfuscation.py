"""Gives the spans of an obfuscated build their original names, so that two builds compare."""

from collections.abc import Sequence
from functools import cache

from analysis.formats.r8.mapping import Mapping
from analysis.traces.spans import Iteration, Trace, copies_of


def restore_names(iterations: Sequence[Iteration], mapping: Mapping) -> list[Iteration]:
    """Returns a copy with the original names, so that no span is ever restored twice."""
    restore = cache(mapping.restore_name)

    def restored(trace: Trace) -> Trace:
        copies = copies_of(trace.roots)
        for copy in copies.values():
            if not copy.route:
                copy.name = restore(copy.name)
        callers = {copies[span]: id for span, id in trace.callers.items() if span in copies}
        return Trace(trace.trace_id, [copies[root] for root in trace.roots], callers)

    return [list(map(restored, iteration)) for iteration in iterations]
