"""The geometry of a sparkline."""

from collections.abc import Sequence


def plot_sparkline(values: Sequence[float], least_span: float = 0) -> list[str]:
    """SVG points in a box of 100 by 20. `least_span` keeps mere noise from filling its height."""
    if not values:
        return []
    middle = (min(values) + max(values)) / 2
    span = max(max(values) - min(values), least_span) or 1
    steps = max(len(values) - 1, 1)
    return [
        f"{100 - 100 * back / steps:.1f},{10 - 18 * (value - middle) / span:.1f}"
        for back, value in zip(range(len(values) - 1, -1, -1), values, strict=True)
    ]
