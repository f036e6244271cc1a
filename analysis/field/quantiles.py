"""Estimates how a quantile differs between two sides that are weighted to one mix of phones.

A stratum is the phones that are compared like with like. Each side's quantile gets Woodruff's
interval, from a jackknife over the groups of installs in each stratum. The two are joined by the
method of variance estimates recovery (MOVER), which keeps their skew.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from analysis.field.sketch import (
    GROUPS,
    LOG_WIDTH,
    NO_INSTALL,
    Distribution,
    LatencySketch,
    value_at,
)

Floats = NDArray[np.float64]

_CHATTY = 20
"""A group with this many times the usual number of samples is mostly one install. It then counts
for as many times less than a usual group."""
_TUNED_TO_SAMPLES = 100
"""The scale of the confidence sequence's normal mixture, in independent samples."""


class QuantileChange(NamedTuple):
    before: float
    after: float
    log_ratio: float
    log_interval: tuple[float, float] | None
    """None where the samples are too few to bound the quantile."""


@dataclass(frozen=True)
class StratumCounts:
    """One side's samples in one stratum, with a chatty install's weighted down."""

    buckets: NDArray[np.int64]
    groups: NDArray[np.int64]
    counts: Floats
    samples: int

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum())


def counts_of(sketches: Sequence[LatencySketch]) -> list[StratumCounts]:
    """Unpacks one side's strata, so that no install can outweigh the rest."""
    entries = [sketch.entries() for sketch in sketches]
    sizes = np.array([np.bincount(groups, counts, GROUPS + 1) for _, groups, counts in entries])
    named = sizes[:, :GROUPS]
    anywhere = np.median(named[named > 0]) if named.any() else 1
    usual = np.maximum(np.median(named, axis=1, keepdims=True), anywhere)
    # Where each group holds many installs, they are so even that a smaller excess stands out.
    low, high = np.quantile(named, [0.25, 0.75], axis=1, keepdims=True)
    outlying = np.where(low > 0, high * np.maximum(3, (high / np.maximum(low, 1)) ** 2), np.inf)
    is_chatty = sizes > np.minimum(_CHATTY * usual, outlying)
    scales = np.where(is_chatty, np.maximum(usual / _CHATTY, 1) / np.maximum(sizes, 1), 1)
    scales[:, NO_INSTALL] = 1
    return [
        StratumCounts(buckets, groups, counts * scale[groups], int(counts.sum()))
        for (buckets, groups, counts), scale in zip(entries, scales, strict=True)
    ]


def common_weight(before: StratumCounts, after: StratumCounts) -> float:
    """Returns a stratum's weight in the common mix, which is as much as it tells of a change."""
    return before.size * after.size / (before.size + after.size)


class WeightedSides:
    """The strata that two sides share, each with one weight on both."""

    def __init__(self, pairs: Sequence[tuple[StratumCounts, StratumCounts]]) -> None:
        weights = np.array([common_weight(*pair) for pair in pairs])
        self._before = _WeightedSide([pair[0] for pair in pairs], weights / weights.sum())
        self._after = _WeightedSide([pair[1] for pair in pairs], weights / weights.sum())

    def change(self, share: float, alpha: float) -> QuantileChange:
        """Returns a quantile's change. Its interval ever misses, over all looks, with `alpha`."""
        before, before_reach = self._before.quantile(share, alpha)
        after, after_reach = self._after.quantile(share, alpha)
        ratio, interval = (after - before) * LOG_WIDTH, None
        if before_reach and after_reach:
            interval = (
                ratio - math.hypot(after_reach[0], before_reach[1]) * LOG_WIDTH,
                ratio + math.hypot(after_reach[1], before_reach[0]) * LOG_WIDTH,
            )
        return QuantileChange(value_at(before), value_at(after), ratio, interval)


class _WeightedSide:
    def __init__(self, strata: Sequence[StratumCounts], weights: Floats) -> None:
        stratum = np.repeat(np.arange(len(strata)), [len(it.counts) for it in strata])
        self._buckets = np.concatenate([it.buckets for it in strata])
        self._counts = np.concatenate([it.counts for it in strata])
        self._places = stratum * (GROUPS + 1) + np.concatenate([it.groups for it in strata])
        self._weights = weights
        self._group_sizes = self._by_group(self._counts)
        self._sizes = self._group_sizes.sum(axis=1)
        weighted = self._counts * (weights / self._sizes)[stratum]
        self._distribution = Distribution(self._buckets, weighted)

    def quantile(self, share: float, alpha: float) -> tuple[float, tuple[float, float] | None]:
        """Returns the quantile's position, and how far its interval reaches down and up."""
        position = self._distribution.position(share)
        variance = self._variance_of_share_below(position, share)
        # Strata that do not overlap leave no variance at their border, which proves nothing.
        independent = max(1, round(share * (1 - share) / max(variance, 1e-12)))
        independent = min(independent, 2 * round(self._sizes.sum()))
        critical = -special.stdtrit(self._degrees_of_freedom(), _tail_chance(independent, alpha))
        tail = max(float(special.ndtr(-critical)), 1e-15)
        # The fewest samples that may lie below the true quantile, and above it.
        low, above = np.ceil(special.bdtrik(tail, independent, [share, 1 - share]))
        high = independent - above
        if not 0 < low <= high < independent:
            return position, None
        return position, (
            position - self._distribution.position(low / independent),
            self._distribution.position(high / independent) - position,
        )

    def _by_group(self, counts: Floats) -> Floats:
        totals = np.bincount(self._places, counts, len(self._weights) * (GROUPS + 1))
        return totals.reshape(-1, GROUPS + 1).astype(float)

    def _variance_of_share_below(self, position: float, share: float) -> float:
        below = self._by_group(self._counts * np.clip(position - self._buckets + 1, 0, 1))
        sizes, named = self._sizes, self._group_sizes[:, :GROUPS]
        rates = below.sum(axis=1) / sizes
        unnamed = self._group_sizes[:, NO_INSTALL]
        units = (named > 0).sum(axis=1) + unnamed
        others = np.maximum(sizes[:, None] - named, 1e-9)
        without_each = (below[:, :GROUPS] - named * rates[:, None]) / others
        jackknife = (without_each**2).sum(axis=1) * (units - 1) / units
        binomial = rates * (1 - rates) / np.maximum(sizes - 1, 1)
        by_install = jackknife + binomial * unnamed / sizes
        # A stratum of one install shows no spread of its own, so it is held to the whole mix.
        by_install = np.where(units > 1, by_install, (rates - share) ** 2)
        return float(max(self._weights**2 @ by_install, self._weights**2 @ binomial))

    def _degrees_of_freedom(self) -> float:
        shares = self._group_sizes * (self._weights / self._sizes)[:, None]
        unnamed = shares[:, NO_INSTALL] ** 2 / np.maximum(self._group_sizes[:, NO_INSTALL], 1)
        return float(max(1 / ((shares[:, :GROUPS] ** 2).sum() + unnamed.sum()) - 1, 1))


def _tail_chance(samples: int, alpha: float) -> float:
    """Returns the one-sided level of one look, from Robbins's normal-mixture boundary."""
    growth = 1 + samples / _TUNED_TO_SAMPLES
    return float(special.ndtr(-math.sqrt(growth / (growth - 1) * math.log(growth / alpha**2))))
