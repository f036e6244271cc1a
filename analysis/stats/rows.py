"""Statistics of every path at once. A row is a path, a column an iteration, and NaN no value."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


def counts(rows: Floats) -> Ints:
    found: Ints = (~np.isnan(rows)).sum(axis=1)
    return found


def ratio(top: Floats, bottom: Floats | Ints) -> Floats:
    """Divides, giving NaN where there is nothing to divide by."""
    quotient: Floats = top / np.where(bottom > 0, bottom, np.nan)
    return quotient


def means(rows: Floats) -> Floats:
    """Returns each row's mean, which is zero for an empty row."""
    is_value = ~np.isnan(rows)
    found: Floats = np.where(is_value, rows, 0).sum(axis=1) / np.maximum(is_value.sum(axis=1), 1)
    return found


def quantiles(rows: Floats, shares: tuple[float, ...]) -> Floats:
    """Returns each row's quantiles, a column each. NumPy's nanquantile loops over the rows."""
    ordered = np.sort(rows, axis=1)
    places = np.maximum(counts(rows) - 1, 0)[:, None] * np.array(shares)
    below, above = (
        np.take_along_axis(ordered, nearest(places).astype(int), axis=1)
        for nearest in (np.floor, np.ceil)
    )
    between: Floats = below + (above - below) * (places % 1)
    return between


def medians(rows: Floats) -> Floats:
    return quantiles(rows, (0.5,))[:, 0]


def sum_by_parent(values: Floats, parents: Ints) -> Floats:
    """For each row, the sum over its children. The last row is the parent of the roots."""
    sums = np.zeros_like(values)
    np.add.at(sums, parents[:-1], values[:-1])
    return sums
