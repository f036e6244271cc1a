"""Gives each path its colour, and the figures behind it."""

import math

import numpy as np

from analysis.blame.findings import Durations, PathEvidence, PathStatus, Unmatched
from analysis.blame.significance import ks_test
from analysis.blame.timings import Timings
from analysis.errors import BadInput
from analysis.limits import MAX_BLAME_NAMES
from analysis.stats.rows import Floats, counts, means, quantiles
from analysis.traces.paths import NO_PATH, CallPaths, children_of, depth_first, depths_of

LEVEL = 0.05

_ROUNDING = 1e-12
"""Three iterations a side give a p-value of exactly 5%, which a float only nearly is."""
_QUANTILES = {"min_ms": 0, "q1_ms": 0.25, "median_ms": 0.5, "q3_ms": 0.75, "p99_ms": 0.99}
_QUANTILES |= {"max_ms": 1}


def gather(
    paths: CallPaths, expected: Timings, measured: Timings, *, is_complete: bool = True
) -> dict[int, PathEvidence]:
    """Returns each path's evidence, depth first. A path that a complete side lacks took no time."""
    sides = expected, measured
    tested = [_tested_ms(side) if is_complete else side.when_run(side.total_ms) for side in sides]
    higher, lower = map(_optional, ks_test(*tested))
    before, after = map(_durations, sides)
    names = all_names(paths)
    _, *in_order = depth_first(NO_PATH, children_of(paths.parents))
    return {
        path: PathEvidence(
            path=names[path],
            status=_status(higher[path], lower[path]),
            title=paths.identities[path].title,
            service=paths.identities[path].service,
            expected=before[path],
            measured=after[path],
            p_higher=higher[path],
            p_lower=lower[path],
        )
        for path in in_order
    }


def unmatched(evidence: dict[int, PathEvidence]) -> Unmatched:
    unbudgeted = (it for it in evidence.values() if it.budget_ms is None)
    return Unmatched(
        expected=tuple(it.path for it in evidence.values() if it.expected and not it.measured),
        measured=tuple(it.path for it in unbudgeted if it.measured and not it.expected),
    )


def _tested_ms(side: Timings) -> Floats:
    never_ran = (side.calls == 0).all(axis=1)
    return np.where(never_ran[:, None], 0.0, side.when_run(side.total_ms))


def _status(p_higher: float | None, p_lower: float | None) -> PathStatus:
    is_higher = p_higher is not None and p_higher <= LEVEL + _ROUNDING
    is_lower = p_lower is not None and p_lower <= LEVEL + _ROUNDING
    if is_higher == is_lower:
        return PathStatus.YELLOW
    return PathStatus.RED if is_higher else PathStatus.GREEN


def _durations(side: Timings) -> list[Durations | None]:
    rows = side.when_run(side.total_ms)
    spread = quantiles(rows, tuple(_QUANTILES.values()))
    table = np.column_stack([counts(rows), means(side.when_run(side.calls)), means(rows), spread])
    fields = ("n", "calls", "mean_ms", *_QUANTILES)
    return [
        Durations.model_validate(dict(zip(fields, row, strict=True))) if row[0] else None
        for row in table.round(6).tolist()
    ]


def _optional(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def all_names(paths: CallPaths) -> list[tuple[str, ...]]:
    depths = depths_of(paths.parents)
    if sum(depths) > MAX_BLAME_NAMES:
        raise BadInput(
            f"{len(depths):,} call paths, up to {max(depths) + 1:,} calls deep, are more than "
            "blame can list. Exclude the recursive spans in the suite's [traces] table."
        )
    names: list[tuple[str, ...]] = []
    for parent, identity in zip(paths.parents, paths.identities, strict=True):
        names.append((*(() if parent == NO_PATH else names[parent]), identity.name))
    return names
