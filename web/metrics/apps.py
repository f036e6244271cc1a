"""Connects the tallies and the log of events to the changes that they record."""

from importlib import import_module

from django.apps import AppConfig


class MetricsConfig(AppConfig):
    name = "web.metrics"

    def ready(self) -> None:
        import_module("web.metrics.events")
