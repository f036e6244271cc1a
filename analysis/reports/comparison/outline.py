"""What a report says and in which order, whatever it is rendered as."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from analysis.reports.wording import one_line, phone
from analysis.stats.comparison import Comparison, MetricComparison, Verdict
from analysis.stats.sentences import loosening_sentence, stand_in_sentence

BUILD = "Build"
"""The label of a change to the build, which belongs to no scenario."""

_JAVA_PACKAGE = re.compile(r"^(?:[a-z_]\w*\.)+(?=[\w$]+#)")


@dataclass(frozen=True)
class Section:
    scenario: str
    label: str
    metrics: tuple[MetricComparison, ...]


def sections(comparison: Comparison, metrics: Iterable[MetricComparison]) -> list[Section]:
    """Groups metrics by scenario. Since they come worst first, so do the scenarios."""
    grouped = defaultdict(list)
    for metric in metrics:
        grouped[metric.scenario].append(metric)
    names = labels(comparison)
    return [Section(name, names[name], tuple(group)) for name, group in grouped.items()]


def worth_a_row(
    comparison: Comparison, most: int
) -> tuple[list[MetricComparison], list[MetricComparison]]:
    """What a short report shows and what it leaves out. An unmoved step explains nothing."""
    shown: list[MetricComparison] = []
    hidden: list[MetricComparison] = []
    for metric in comparison.metrics:
        is_idle = metric.explains and metric.verdict not in (Verdict.REGRESSED, Verdict.IMPROVED)
        (hidden if is_idle or len(shown) == most else shown).append(metric)
    return shown, hidden


def labels(comparison: Comparison) -> dict[str, str]:
    return short_names(metric.scenario for metric in comparison.metrics)


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name without its Java package, unless only the package tells it apart."""
    short = {name: _JAVA_PACKAGE.sub("", name) for name in names}
    uses = Counter(short.values())
    return {name: one_line(label if uses[label] == 1 else name) for name, label in short.items()}


def headline(comparison: Comparison) -> str:
    return one_line(with_labels(comparison.sentence, comparison))


def opening(comparison: Comparison) -> list[str]:
    """Returns a report's first sentences: why it got slower, if that is known, and the verdict."""
    parts = comparison.parts
    if not parts.answer:
        return [headline(comparison)]
    sentences = parts.answer, parts.gist + parts.statistics
    return [one_line(with_labels(sentence, comparison)) for sentence in sentences]


def with_labels(sentence: str, comparison: Comparison) -> str:
    """Returns a sentence with each scenario labelled as it is further down the report."""
    for name, label in labels(comparison).items():
        sentence = sentence.replace(name, label)
    return sentence


def reasons(comparison: Comparison, *, with_suspect: bool = True) -> list[tuple[str, str]]:
    """Returns the short why as labels and sentences, less the deviations that failed the job."""
    names = labels(comparison)
    said = {("behaviour", it.scenario) for it in comparison.failures if it.kind == "behaviour"}
    if not with_suspect:
        said.add(("blame", comparison.metrics[0].scenario))
    return [
        (reason.kind.title(), f"{names.get(reason.scenario, '')}: {reason.sentence}")
        for reason in comparison.why
        if (reason.kind, reason.scenario) not in said
    ] + [(BUILD, sentence) for sentence in comparison.build_changes]


def phones(comparison: Comparison) -> list[str]:
    """Describes each phone once, though it may have measured several shards and a confirmation."""
    return list(dict.fromkeys(f"Phone: {phone(it)}" for it in comparison.conditions))


def general_warnings(comparison: Comparison) -> list[str]:
    """What holds for the whole comparison, each said once."""
    of_phones = (warning for phone in comparison.conditions for warning in phone.warnings)
    return list(dict.fromkeys(map(one_line, (*comparison.warnings, *of_phones))))


def gate_notes(comparison: Comparison, most: int = 10) -> list[str]:
    """What the table does not show: how the suite was loosened, and what was not judged and why."""
    names = short_names(gap.scenario for gap in comparison.unjudged)
    gaps = [
        f"Not judged, {' '.join(filter(None, (names[gap.scenario], gap.metric)))}: {gap.reason}"
        for gap in comparison.unjudged
    ]
    stand_in = comparison.stand_in
    notes = [stand_in_sentence(stand_in)] if stand_in and stand_in.commit else []
    for lines in (list(map(loosening_sentence, comparison.loosened)), gaps):
        more = len(lines) - most
        notes += [*lines[:most], *([f"And {more} more like it."] if more > 0 else [])]
    return list(map(one_line, notes))
