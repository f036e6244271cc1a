"""Finds what was expected and cannot be cleared, why, and whose fault that is."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from rapidfuzz import process

from analysis.stats.comparison import (
    Expected,
    Failure,
    FailureKind,
    MetricComparison,
    Owner,
    Unjudged,
    Verdict,
)
from analysis.stats.gate.rule import MIN_SAMPLES, Doubt, Judgement, has_enough
from analysis.stats.policy import Policy
from analysis.stats.units import is_time

_DOUBTS: dict[Doubt, tuple[str, Owner]] = {
    Doubt.SLOW_TAIL: (
        "The median holds, but a fifth or more of after's iterations are far worse than before's.",
        "job",
    ),
    Doubt.LOST_ITERATIONS: (
        "A fifth or more of after's iterations failed or were abandoned, and they may be the slow "
        "ones.",
        "job",
    ),
    Doubt.TOO_NOISY: (
        "Too noisy to rule out even a doubling. Measure more iterations, or give the metric a "
        "min_change or gate = false.",
        "noise",
    ),
}
_MOST_SUGGESTIONS = 5
"""Each costs a search of all the names."""


def metric_gap(
    judgement: Judgement, expected: Expected, known: Sequence[Unjudged]
) -> Unjudged | None:
    """Returns why a metric is unjudged. None if it is new, or its samples stand as they are."""
    samples, finding = judgement.samples, judgement.finding
    is_red = finding is not None and finding.verdict is Verdict.REGRESSED
    for gap in known:
        is_its = gap.scenario == samples.scenario and gap.metric in (None, samples.metric)
        # Only a gap that always blocks may stand in for a red.
        if is_its and (gap.owner == "job" or not is_red):
            return gap.model_copy(update={"metric": samples.metric})
    owner: Owner = "job"
    if not samples.after:
        reason = "Before has it, and after does not."
    elif is_time(samples.unit) and not any(samples.after) and min(samples.before, default=0) > 0:
        reason = "It takes no time at all on after, so it was probably not measured."
    elif not samples.before:
        if not _needs_a_before(judgement, expected):
            return None
        reason = "After has it, and before does not, so there is nothing to compare it with."
    elif samples.foreign_unit is not None:
        reason = f"{samples.foreign_unit} cannot be converted to {samples.unit}."
    elif not has_enough(samples):
        reason = (
            f"Too few samples to tell: {len(samples.before)} before and {len(samples.after)} "
            f"after, where each side needs {MIN_SAMPLES}."
        )
    elif finding and finding.doubt:
        reason, owner = _DOUBTS[finding.doubt]
    else:
        return None
    return Unjudged(scenario=samples.scenario, metric=samples.metric, reason=reason, owner=owner)


def _needs_a_before(judgement: Judgement, expected: Expected) -> bool:
    """Whether a metric that only after has cannot be taken for new."""
    samples, must_gate = judgement.samples, bool(judgement.limits.gate)
    if samples.scenario_on_before:
        return must_gate and samples.metric in expected.metrics.get(samples.scenario, ())
    return must_gate or samples.scenario in expected.of_base


def scenario_gaps(
    rows: Sequence[MetricComparison],
    policy: Policy,
    expected: Expected,
    failures: Sequence[Failure],
    known: Sequence[Unjudged],
) -> Iterator[Unjudged]:
    """Yields what has no row at all. A scenario that failed on after is red, not unjudged."""
    measured = {row.scenario for row in rows}
    has_row = {(row.scenario, name) for row in rows for name in (row.metric, None)}
    gaps = {(gap.scenario, gap.metric): gap for gap in known}
    causes = {failure.scenario: failure for failure in failures}
    red = {failure.scenario for failure in failures if failure.fails_after}
    listed = (*expected.scenarios, *expected.of_base)
    # A failure outside the scenarios, of the job, the lab or the set-up, stops any of them.
    general = next((it for it in failures if it.scenario not in listed), None)
    for name in dict.fromkeys((*listed, *filter(None, causes))):
        if name in measured or name in red or (name, None) in gaps:
            continue
        owner: Owner = "job"
        if failure := causes.get(name, general):
            reason = "It failed on before." if failure.scenario == name else "It was not measured."
            owner = failure.owner
        else:
            hint = _nearest(name, measured) if len(gaps) < _MOST_SUGGESTIONS else ""
            whose = "The" if name in expected.scenarios else "The base's"
            reason = f"{whose} suite lists it, and neither side has it.{hint}"
        gaps[name, None] = Unjudged(scenario=name, reason=reason, owner=owner)
    for key, gap in gaps.items():
        if key not in has_row and not policy.exempts(*key):
            yield gap


def unknown_metrics(rows: Sequence[MetricComparison], expected: Expected) -> Iterator[Failure]:
    """Yields a failure of the job for a gate on a metric that its scenario does not have."""
    metrics = defaultdict(set)
    for row in rows:
        metrics[row.scenario].add(row.metric)
    unknown = [
        (scenario, metric)
        for scenario, names in expected.metrics.items()
        for metric in names
        if scenario in metrics and metric not in metrics[scenario]
    ]
    for scenario, metric in unknown[:_MOST_SUGGESTIONS]:
        yield Failure(
            kind=FailureKind.JOB,
            message=f"The suite gates {scenario} on {metric}, which neither side has."
            f"{_nearest(metric, metrics[scenario])}",
        )


def _nearest(name: str, names: Collection[str]) -> str:
    match = process.extractOne(name, sorted(names))
    return f" Did you mean {match[0]}?" if match else ""
