"""The page of Prometheus metrics, from a scrape of an empty lab."""

import inspect
from collections.abc import Iterator

from django.conf import settings
from django.core.management import call_command
from django.test import override_settings
from prometheus_client.core import Metric

from docs.generator.markdown import codes, table
from web.metrics.view import LabCollector


def page() -> Iterator[str]:
    # Tables made straight from the models take a fraction of the migrations' time.
    apps = (name.rpartition(".")[2] for name in settings.INSTALLED_APPS)
    with override_settings(MIGRATION_MODULES=dict.fromkeys(apps)):
        call_command("migrate", run_syncdb=True, verbosity=0)
    yield "# Prometheus metrics"
    yield "`/metrics` has these, once you [turn it on](../server.md#monitor-it)."
    yield table(
        ("Metric", "Type", "Labels", "Meaning"), sorted(map(_row, LabCollector().collect()))
    )
    yield inspect.getdoc(LabCollector) or ""
    yield table(("Names of", "Cap"), ((it, f"{n:,}") for it, n in settings.METRICS_CAPS.items()))


def _row(family: Metric) -> tuple[str, str, str, str]:
    name = f"{family.name}_total" if family.type == "counter" else family.name
    return f"`{name}`", family.type, codes(family._labelnames), family.documentation
