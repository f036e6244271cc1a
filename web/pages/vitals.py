"""Sums up a phone's vitals for a page: each one's range, and its course as a small line."""

from collections.abc import Sequence
from dataclasses import dataclass

from devices.messages import Vitals

_READINGS = (
    ("Temperature", "temperature_c", " °C"),
    ("CPU busy", "cpu_busy_pct", "%"),
    ("Battery", "battery_pct", "%"),
    ("Free memory", "memory_free_mb", " MB"),
    ("Free storage", "storage_free_mb", " MB"),
)


@dataclass(frozen=True)
class Range:
    label: str
    text: str
    points: str
    """For an SVG polyline in a box of 100 by 20. Empty when the reading never changed."""


def ranges_of(course: Sequence[Vitals]) -> list[Range]:
    ranges = []
    for label, field, unit in _READINGS:
        values = [value for vitals in course if (value := getattr(vitals, field)) is not None]
        if values:
            ends = dict.fromkeys(f"{end:,.0f}" for end in (min(values), max(values)))
            ranges.append(Range(label, f"{' to '.join(ends)}{unit}", _points(values)))
    return ranges


def _points(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    if low == high:
        return ""
    return " ".join(
        f"{100 * index / (len(values) - 1):.1f},{19 - 18 * (value - low) / (high - low):.1f}"
        for index, value in enumerate(values)
    )
