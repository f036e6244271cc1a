"""A mergeable histogram of field samples that allows for installs, and keeps no id."""

import hashlib
import math
import zlib
from collections import Counter
from typing import Self

import numpy as np
from ddsketch import LogarithmicMapping
from numpy.typing import NDArray

GROUPS = 32
"""Installs are hashed into this many groups. How far the groups differ gives the uncertainty."""
NO_INSTALL = GROUPS
"""The group of samples that name no install, which are taken as independent."""
SMALLEST = 1e-6
"""Zero, and anything up to this, shares the lowest bucket."""

# The stored bytes depend on these, and on GROUPS.
_BUCKETS = LogarithmicMapping(relative_accuracy=0.02)
_COLUMNS = GROUPS + 1
_STORED = np.dtype("<i8")

ZERO_BUCKET: int = _BUCKETS.key(SMALLEST)
LOG_WIDTH = math.log(_BUCKETS.gamma)
"""Bucket `k` ends at `exp(k * LOG_WIDTH)`."""

Integers = NDArray[np.int64]


class LatencySketch:
    """Counts of samples by DDSketch bucket and group of installs.

    A `DDSketch` for each group would hold the same counts in dense stores of 1 KB each, and most
    groups of a rare phone have a sample or two.
    """

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    @property
    def count(self) -> int:
        return self._counts.total()

    def add(self, value: float, install: str = "") -> None:
        self._counts[_BUCKETS.key(max(value, SMALLEST)) * _COLUMNS + _group_of(install)] += 1

    def merge(self, other: "LatencySketch") -> None:
        self._counts.update(other._counts)

    def quantile(self, share: float) -> float:
        """Returns the value that this share of the samples is at or below. It must have samples."""
        buckets, _, counts = self.entries()
        return value_at(Distribution(buckets, counts.astype(float)).position(share))

    def entries(self) -> tuple[Integers, Integers, Integers]:
        """Returns the bucket, group and count of each occupied place."""
        codes = np.fromiter(self._counts, np.int64)
        return codes // _COLUMNS, codes % _COLUMNS, np.fromiter(self._counts.values(), np.int64)

    def to_bytes(self) -> bytes:
        codes = sorted(self._counts)
        numbers = np.array([np.diff(codes, prepend=0), [self._counts[it] for it in codes]], _STORED)
        # With the bytes of each significance together, nearly all compress to nothing.
        return zlib.compress(numbers.view(np.uint8).reshape(-1, _STORED.itemsize).T.tobytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(_STORED.itemsize, -1)
        steps, counts = planes.T.copy().view(_STORED).reshape(2, -1)
        sketch = cls()
        sketch._counts.update(dict(zip(steps.cumsum().tolist(), counts.tolist(), strict=True)))
        return sketch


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
