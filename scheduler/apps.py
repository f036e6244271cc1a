"""Connects the outbox to the changes that it reports."""

from importlib import import_module

from django.apps import AppConfig


class SchedulerConfig(AppConfig):
    name = "scheduler"

    def ready(self) -> None:
        import_module("scheduler.outbox.triggers")
