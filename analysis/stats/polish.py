"""Finds each phone's offset from its pool, by median polish of a table of phones by work.

The table is mostly empty, since a build is measured on few phones. Only work that two phones
have shared says anything, and only phones that a chain of such work connects can be compared.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import digamma

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

_MOST_SWEEPS = 40
_SETTLED = 1e-4
_LEAST_ITERATIONS = 3


class Pace(NamedTuple):
    """How one piece of work went, in logarithms."""

    work: str
    level: float
    spread: float
    blocks: int


@dataclass(frozen=True)
class Offset:
    level_pct: float
    spread_ratio: float
    blocks: int
    attempts: int
    """Blocks and attempts count only where another phone did the same work."""
    phones: int
    """How many are connected, itself included."""


def pace_of(work: str, blocks: Iterable[Sequence[float]]) -> Pace | None:
    """None unless some block has positive values that vary."""
    usable = [
        np.log(block)
        for block in blocks
        if len(block) >= _LEAST_ITERATIONS and 0 < min(block) < max(block)
    ]
    spreads = [_log_sd(sd, len(logs)) for logs in usable if (sd := float(logs.std(ddof=1)))]
    if not spreads:
        return None
    level = statistics.median(statistics.median(logs.tolist()) for logs in usable)
    return Pace(work, round(level, 5), round(statistics.median(spreads), 3), len(usable))


def _log_sd(sd: float, n: int) -> float:
    """Without its bias, or a phone that gets longer blocks would look jumpier."""
    half = (n - 1) / 2
    return math.log(sd) - (float(digamma(half)) - math.log(half)) / 2


def offsets(attempts: Sequence[tuple[int, Sequence[Pace]]]) -> dict[int, Offset]:
    """Takes each attempt's phone and paces. A phone that shared no work is left out."""
    first_phone: dict[str, int] = {}
    shared = {
        pace.work
        for phone, paces in attempts
        for pace in paces
        if first_phone.setdefault(pace.work, phone) != phone
    }
    rows = [
        (phone, number, *pace)
        for number, (phone, paces) in enumerate(attempts)
        for pace in paces
        if pace.work in shared
    ]
    if not rows:
        return {}
    ids, numbers, works, levels, spreads, blocks = map(np.array, zip(*rows, strict=True))
    ids, phone = np.unique(ids, return_inverse=True)
    work = np.unique(works, return_inverse=True)[1]
    group = _connected_groups(phone, work)
    level, spread = (_polish(values, phone, work, group) for values in (levels, spreads))
    block_counts = np.bincount(phone, blocks)
    attempt_counts = np.bincount(phone[np.unique(numbers, return_index=True)[1]])
    group_sizes = np.bincount(group)
    return {
        int(ids[i]): Offset(
            level_pct=100 * math.expm1(level[i]),
            spread_ratio=math.exp(spread[i]),
            blocks=int(block_counts[i]),
            attempts=int(attempt_counts[i]),
            phones=int(group_sizes[group[i]]),
        )
        for i in range(len(ids))
    }


def _connected_groups(phone: Indexes, work: Indexes) -> Indexes:
    one_phone_of_work = phone[np.unique(work, return_index=True)[1]]
    size = int(phone.max()) + 1
    links = coo_array((np.ones(len(phone)), (phone, one_phone_of_work[work])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.intp)


def _polish(values: Floats, phone: Indexes, work: Indexes, group: Indexes) -> Floats:
    # One cell for each phone and work, or a phone that repeats work would be its own yardstick.
    _, first, cell = np.unique(work * len(group) + phone, return_index=True, return_inverse=True)
    cells = _medians(values, cell)
    effect = np.zeros(len(group))
    for _ in range(_MOST_SWEEPS):
        usual = _medians(cells - effect[phone[first]], work[first])
        previous, effect = effect, _medians(values - usual[work], phone)
        effect -= _medians(effect, group)[group]
        if np.abs(effect - previous).max() < _SETTLED:
            break
    return effect


def _medians(values: Floats, keys: Indexes) -> Floats:
    """For each key from 0 up, the median of its values."""
    # Each key's values move to a stretch of their own. One plain sort is far quicker than lexsort.
    stretch = np.ptp(values) + 1
    ordered = np.sort(values + stretch * keys)
    counts = np.bincount(keys)
    starts = np.cumsum(counts) - counts
    middles = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return np.asarray(middles - stretch * np.arange(len(counts)))
