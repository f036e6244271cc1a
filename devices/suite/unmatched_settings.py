"""Finds a suite's settings that apply to nothing: in a start, or in results measured elsewhere."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from rapidfuzz import process

from analysis.errors import BadInput
from analysis.formats.telemetry import DURATION
from analysis.stats.samples import Samples
from devices.suite.schema import Suite

START_METRICS = (DURATION, "memory_pss", "memory_java_heap")
"""All that the agent measures in a start."""
_MOST_NAMED = 5
"""Each costs a search of all the names, and may take a line of a pull request's comment."""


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
                    f"Did you mean `{_nearest(metric, START_METRICS)}`?"
                )


def unmatched_settings(suite: Suite, samples: Iterable[Samples]) -> list[str]:
    """Tables shorten a test's name, so a name that was copied from one matches nothing."""
    metrics: dict[str, set[str]] = defaultdict(set)
    for block in samples:
        metrics[block.scenario].add(block.metric)
    warnings = list(islice(_warnings(suite, metrics), _MOST_NAMED + 1))
    if len(warnings) > _MOST_NAMED:
        warnings[-1] = "More of the suite's settings match nothing in the files."
    return warnings


def _warnings(suite: Suite, metrics: Mapping[str, set[str]]) -> Iterator[str]:
    for name, scenario in suite.scenarios.items():
        if found := metrics.get(name, set()) | metrics.get(scenario.test or name, set()):
            for metric in scenario.metrics:
                if metric not in found:
                    yield (
                        f"The suite's settings for {metric} match no metric of {name} in the "
                        f"files. The nearest is {_nearest(metric, found)}."
                    )
        elif scenario.metrics or scenario.limits().model_dump(exclude_none=True):
            nearest = _nearest(scenario.test or name, metrics)
            fix = f' The nearest is test = "{nearest}".' if nearest else ""
            yield f"The suite's settings for {name} match no scenario in the files.{fix}"


def _nearest(name: str, names: Collection[str]) -> str | None:
    match = process.extractOne(name, sorted(names))
    return match[0] if match else None
