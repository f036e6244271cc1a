"""Sums up a phone's vitals for a page: each one's range, and its course as a small line."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.reports.history.sparkline import plot_sparkline
from devices.protocol.messages import Vitals

# Each ends with the least span of its line, so that a trifle does not look like a swing.
_READINGS = (
    ("Temperature", "temperature_c", " °C", 5),
    ("CPU busy", "cpu_busy_pct", "%", 20),
    ("Battery", "battery_pct", "%", 10),
    ("Free memory", "memory_free_mb", " MB", 200),
    ("Free storage", "storage_free_mb", " MB", 1000),
)


@dataclass(frozen=True)
class Range:
    label: str
    text: str
    points: str
    """For an SVG polyline in a box of 100 by 20. Empty when the reading never changed."""


def ranges_of(course: Sequence[Vitals]) -> list[Range]:
    ranges = []
    for label, field, unit, least_span in _READINGS:
        values = [value for vitals in course if (value := getattr(vitals, field)) is not None]
        if values:
            ends = dict.fromkeys(f"{end:,.0f}" for end in (min(values), max(values)))
            points = plot_sparkline(values, least_span) if min(values) < max(values) else []
            ranges.append(Range(label, f"{' to '.join(ends)}{unit}", " ".join(points)))
    return ranges
