"""Checks that a suite sets limits only on the metrics that a start has."""

from rapidfuzz import process

from analysis.errors import BadInput
from analysis.formats.telemetry import DURATION
from devices.suite.schema import Suite

START_METRICS = (DURATION, "memory_pss", "memory_java_heap")
"""All that the agent measures in a start."""


def check_start_metrics(suite: Suite) -> None:
    """Refuses a limit on a metric that no start has. Files measured elsewhere may have any."""
    for name, scenario in suite.scenarios.items():
        if not (scenario.start or scenario.link):
            continue
        for metric, table in scenario.metrics.items():
            limits = table.threshold, table.min_change, table.budget
            is_limited = table.gate or any(limit is not None for limit in limits)
            if is_limited and metric not in START_METRICS:
                raise BadInput(
                    f"The suite's [scenarios.{name}.metrics.{metric}] would gate nothing: a start "
                    f"has only {', '.join(START_METRICS)}. "
                    f"Did you mean `{process.extract(metric, START_METRICS)[0][0]}`?"
                )
