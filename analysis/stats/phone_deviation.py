"""Finds each phone's deviation from its pool, by median polish of a table of phones by work.

The table is mostly empty, since a build is measured on few phones. Only work that two phones
have shared says anything, and only phones that a chain of such work connects can be compared.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import digamma

from analysis.stats.rows import Floats, Ints

_MOST_SWEEPS = 40
_SETTLED = 1e-4
_LEAST_ITERATIONS = 3


class WorkTiming(NamedTuple):
    """How one piece of work went, in logarithms."""

    work: str
    level: float
    spread: float
    blocks: int


@dataclass(frozen=True)
class Deviation:
    level_pct: float
    spread_ratio: float
    blocks: int
    attempts: int
    """Blocks and attempts count only where another phone did the same work."""
    phones: int
    """How many are connected, itself included."""
    attempt_pcts: dict[int, float]
    """The level of each of its attempts, by position among all the attempts."""


def work_timing(work: str, blocks: Iterable[Sequence[float]]) -> WorkTiming | None:
    """Returns the blocks' level and spread, or None unless one has positive values that vary."""
    usable = [
        np.log(block)
        for block in blocks
        if len(block) >= _LEAST_ITERATIONS and 0 < min(block) < max(block)
    ]
    spreads = [_log_sd(sd, len(logs)) for logs in usable if (sd := float(logs.std(ddof=1)))]
    if not spreads:
        return None
    level = statistics.median(statistics.median(logs.tolist()) for logs in usable)
    return WorkTiming(work, round(level, 5), round(statistics.median(spreads), 3), len(usable))


def _log_sd(sd: float, n: int) -> float:
    """Returns the unbiased log of an SD, so that longer blocks do not look noisier."""
    half = (n - 1) / 2
    return math.log(sd) - (float(digamma(half)) - math.log(half)) / 2


def phone_deviations(attempts: Sequence[tuple[int, Sequence[WorkTiming]]]) -> dict[int, Deviation]:
    """Returns the deviation of each phone that shared work, from attempts' phones and timings."""
    first_phone: dict[str, int] = {}
    shared = {
        timing.work
        for phone, timings in attempts
        for timing in timings
        if first_phone.setdefault(timing.work, phone) != phone
    }
    rows = [
        (phone, number, *timing)
        for number, (phone, timings) in enumerate(attempts)
        for timing in timings
        if timing.work in shared
    ]
    if not rows:
        return {}
    ids, numbers, works, levels, spreads, blocks = map(np.array, zip(*rows, strict=True))
    ids, phone = np.unique(ids, return_inverse=True)
    work = np.unique(works, return_inverse=True)[1]
    group = _connected_groups(phone, work)
    level, residuals = _median_polish(levels, phone, work, group)
    spread, _ = _median_polish(spreads, phone, work, group)
    block_counts = np.bincount(phone, blocks)
    positions, first_row, attempt = np.unique(numbers, return_index=True, return_inverse=True)
    attempt_pcts: list[dict[int, float]] = [{} for _ in ids]
    for at, i, gap in zip(positions, phone[first_row], _medians(residuals, attempt), strict=True):
        attempt_pcts[i][int(at)] = 100 * math.expm1(gap)
    group_sizes = np.bincount(group)
    return {
        int(ids[i]): Deviation(
            level_pct=100 * math.expm1(level[i]),
            spread_ratio=math.exp(spread[i]),
            blocks=int(block_counts[i]),
            attempts=len(attempt_pcts[i]),
            phones=int(group_sizes[group[i]]),
            attempt_pcts=attempt_pcts[i],
        )
        for i in range(len(ids))
    }


def _connected_groups(phone: Ints, work: Ints) -> Ints:
    one_phone_of_work = phone[np.unique(work, return_index=True)[1]]
    size = int(phone.max()) + 1
    links = coo_array((np.ones(len(phone)), (phone, one_phone_of_work[work])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.intp)


def _median_polish(values: Floats, phone: Ints, work: Ints, group: Ints) -> tuple[Floats, Floats]:
    """Returns each phone's effect, and how far each value lies above its work's usual one."""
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
    return effect, values - usual[work]


def _medians(values: Floats, keys: Ints) -> Floats:
    """Returns the median of the values of each key from 0 up."""
    # Each key's values move to a stretch of their own. One plain sort is far quicker than lexsort.
    stretch = np.ptp(values) + 1
    ordered = np.sort(values + stretch * keys)
    counts = np.bincount(keys)
    starts = np.cumsum(counts) - counts
    middles = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return np.asarray(middles - stretch * np.arange(len(counts)))
