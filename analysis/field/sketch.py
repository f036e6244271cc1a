"""A mergeable histogram of field samples that allows for installs, and keeps no id."""

import hashlib
import math
from typing import Self

import numpy as np
from ddsketch import LogarithmicMapping
from numpy.typing import NDArray

from analysis.field.packing import Integers, pack_numbers, unpack_numbers

GROUPS = 32
"""Installs are hashed into this many groups. How far the groups differ gives the uncertainty."""
NO_INSTALL = GROUPS
"""The group of samples that name no install, which are taken as independent."""
SMALLEST = 1e-6
"""Zero, and anything up to this, shares the lowest bucket."""

# The stored bytes depend on these, and on GROUPS.
_BUCKETS = LogarithmicMapping(relative_accuracy=0.02)

_PLACES_OF_A_GROUP = 1 << 16
_MOST_PARTS = 32

ZERO_BUCKET: int = _BUCKETS.key(SMALLEST)
LOG_WIDTH = math.log(_BUCKETS.gamma)
"""Bucket `k` ends at `exp(k * LOG_WIDTH)`."""


class LatencySketch:
    """Counts of samples by DDSketch bucket and group of installs.

    A `DDSketch` for each group would hold the same counts in dense stores of 1 KB each, and most
    groups of a rare phone have a sample or two.
    """

    def __init__(self) -> None:
        self.count = 0
        self._added: list[int] = []
        self._parts: list[tuple[Integers, Integers]] = []
        """Places and their counts, to be summed when they are needed. None is ever changed."""

    def add(self, value: float, install: str = "") -> None:
        bucket = _BUCKETS.key(max(value, SMALLEST))
        self._added.append(_group_of(install) * _PLACES_OF_A_GROUP + bucket - ZERO_BUCKET)
        self.count += 1

    def merge(self, other: "LatencySketch") -> None:
        self._added += other._added
        self._parts += other._parts
        self.count += other.count
        if len(self._parts) > _MOST_PARTS:
            self._summed()

    def quantile(self, share: float) -> float:
        """Returns the value that this share of the samples is at or below. It must have samples."""
        buckets, _, counts = self.entries()
        return value_at(Distribution(buckets, counts.astype(float)).position(share))

    def entries(self) -> tuple[Integers, Integers, Integers]:
        """Returns the bucket, group and count of each occupied place."""
        places, counts = self._summed()
        groups, buckets = np.divmod(places, _PLACES_OF_A_GROUP)
        return buckets + ZERO_BUCKET, groups, counts

    def to_bytes(self) -> bytes:
        """Returns its lowest bucket, its width, the gaps between its places, and their counts."""
        buckets, groups, counts = self.entries()
        lowest, highest = (buckets.min(), buckets.max()) if self.count else (0, 0)
        width = highest - lowest + 1
        gaps = groups * width + (buckets - lowest)
        gaps[1:] -= gaps[:-1].copy()
        return pack_numbers(np.concatenate([(lowest - ZERO_BUCKET, width), gaps, counts]))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        numbers = unpack_numbers(data)
        gaps, counts = numbers[2:].reshape(2, -1)
        groups, buckets = np.divmod(gaps.cumsum(), numbers[1])
        sketch = cls()
        sketch._parts.append((groups * _PLACES_OF_A_GROUP + buckets + numbers[0], counts))
        sketch.count = int(counts.sum())
        return sketch

    def _summed(self) -> tuple[Integers, Integers]:
        """Returns the occupied places in order, and their counts."""
        if self._added or len(self._parts) != 1:
            added = np.array(self._added, np.int64)
            places = np.concatenate([added, *(part[0] for part in self._parts)])
            counts = np.concatenate([np.ones_like(added), *(part[1] for part in self._parts)])
            order = places.argsort(kind="stable")
            places, counts = places[order], counts[order]
            (starts,) = (places != np.concatenate([[-1], places[:-1]])).nonzero()
            self._parts = [(places[starts], np.add.reduceat(counts, starts))]
            self._added = []
        return self._parts[0]


class Distribution:
    """Weighted buckets, with each one's weight spread evenly over its width."""

    def __init__(self, buckets: Integers, weights: NDArray[np.float64]) -> None:
        self._first = int(buckets.min())
        totals = np.bincount(buckets - self._first, weights)
        self._shares = totals / totals.sum()
        self._cumulative = self._shares.cumsum()

    def position(self, share: float) -> float:
        """Returns a quantile as a position in buckets: bucket `k` runs from `k - 1` to `k`."""
        at = min(int(self._cumulative.searchsorted(max(share, 1e-12))), len(self._shares) - 1)
        return self._first + at - float((self._cumulative[at] - share) / self._shares[at])


def value_at(position: float) -> float:
    return math.exp(position * LOG_WIDTH) if position > ZERO_BUCKET else 0.0


def _group_of(install: str) -> int:
    if not install:
        return NO_INSTALL
    return hashlib.blake2b(install.encode(errors="replace"), digest_size=1).digest()[0] % GROUPS
