"""Turns tables of figures, keyed by their labels' values, into Prometheus's metric families."""

from collections.abc import Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

PREFIX = "pacegate_"

Figures = Mapping[Any, float | None]
"""Each key is a tuple of label values. A figure that is not known is left out."""


def gauge(name: str, about: str, labels: str, figures: Figures) -> Metric:
    return _filled(GaugeMetricFamily(PREFIX + name, about, labels=labels.split()), figures)


def counter(name: str, about: str, labels: str, figures: Figures) -> Metric:
    return _filled(CounterMetricFamily(PREFIX + name, about, labels=labels.split()), figures)


def ratio(pct: float | None) -> float | None:
    return None if pct is None else pct / 100


def _filled(family: GaugeMetricFamily | CounterMetricFamily, figures: Figures) -> Metric:
    for labels, figure in figures.items():
        if figure is not None:
            family.add_metric(labels, figure)
    return family
