"""What a report says and in which order, whatever it is rendered as."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from analysis.reports.wording import VIRTUAL_NOTICE, one_line
from analysis.stats.comparison import Comparison, MetricComparison

_JAVA_PACKAGE = re.compile(r"^(?:[a-z_]\w*\.)+(?=[\w$]+#)")


@dataclass(frozen=True)
class Section:
    scenario: str
    label: str
    metrics: tuple[MetricComparison, ...]


def sections(comparison: Comparison, metrics: Iterable[MetricComparison]) -> list[Section]:
    """`metrics` by scenario. Since they come worst first, so do the scenarios."""
    grouped = defaultdict(list)
    for metric in metrics:
        grouped[metric.scenario].append(metric)
    names = labels(comparison)
    return [Section(name, names[name], tuple(group)) for name, group in grouped.items()]


def labels(comparison: Comparison) -> dict[str, str]:
    """Each scenario's name without its Java package, unless only the package tells it apart."""
    short = {m.scenario: _JAVA_PACKAGE.sub("", m.scenario) for m in comparison.metrics}
    uses = Counter(short.values())
    return {name: one_line(label if uses[label] == 1 else name) for name, label in short.items()}


def general_warnings(comparison: Comparison) -> list[str]:
    """What holds for the whole comparison, each said once."""
    warnings = [VIRTUAL_NOTICE] if any(phone.virtual for phone in comparison.conditions) else []
    warnings += comparison.warnings
    warnings += (warning for phone in comparison.conditions for warning in phone.warnings)
    warnings += shared_warnings(comparison)
    return list(dict.fromkeys(map(one_line, warnings)))


def shared_warnings(comparison: Comparison) -> list[str]:
    """Those of every metric that has both sides, such as that all rests on one install."""
    paired = [metric.warnings for metric in comparison.metrics if metric.before and metric.after]
    if len(paired) < 2:
        return []
    return [warning for warning in paired[0] if all(warning in others for others in paired)]


def own_warnings(metric: MetricComparison, shared: list[str]) -> list[str]:
    return [one_line(warning) for warning in metric.warnings if warning not in shared]
