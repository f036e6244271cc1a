"""Puts verdicts into plain words: how much, how sure, and on what evidence."""

from collections.abc import Sequence

from analysis.stats.comparison import Failure, MetricComparison, Verdict
from analysis.stats.policy import Direction, Rule
from analysis.stats.rule import MIN_SAMPLES, Judgement, has_enough
from analysis.stats.units import is_time


def metric_sentence(metric: MetricComparison, judgement: Judgement, rule: Rule) -> str:
    samples = judgement.samples
    if not samples.before or not samples.after:
        return f"Measured on {'after' if samples.after else 'before'} only, so not compared."
    if samples.foreign_unit is not None:
        return f"Not compared: {samples.foreign_unit} cannot be converted to {samples.unit}."
    if not has_enough(samples):
        return (
            f"Too few samples to tell: {len(samples.before)} before and {len(samples.after)} "
            f"after, where each side needs {MIN_SAMPLES}."
        )
    interval = ""
    if metric.interval_pct is not None and metric.interval_pct[0] != metric.interval_pct[1]:
        interval = " (95% interval {:+.1f}% to {:+.1f}%)".format(*metric.interval_pct)
    return f"{_claim(metric, judgement)}{interval}, {_evidence(judgement, rule)}."


def _claim(metric: MetricComparison, judgement: Judgement) -> str:
    amount, word, limit = _amount(metric), _comparative(metric), _limit(metric, judgement)
    if metric.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
        return f"{amount} {word}, beyond the {limit}"
    if metric.verdict is Verdict.UNCHANGED:
        found = judgement.finding
        if found is not None and abs(found.estimate.shift) > found.estimate.margin:
            return f"{amount} {word}, within the {limit}"
        return "No change" if metric.change == 0 else f"No clear change: {amount} {word}"
    if metric.direction is Direction.NONE:
        return f"{amount} {word}, which is neither better nor worse"
    return f"Cannot tell: {amount} {word}, which may lie on either side of the {limit}"


def _amount(metric: MetricComparison) -> str:
    if metric.change_pct is not None:
        return f"{abs(metric.change_pct):.1f}%"
    return "Far" if metric.change is None else f"{abs(metric.change):.4g} {metric.unit}".strip()


def _comparative(metric: MetricComparison) -> str:
    rose = metric.change is None or metric.change > 0
    if is_time(metric.unit) and metric.direction is Direction.LOWER:
        return "slower" if rose else "faster"
    return "higher" if rose else "lower"


def _limit(metric: MetricComparison, judgement: Judgement) -> str:
    min_change = judgement.limits.min_change or 0
    if metric.before and min_change > abs(metric.before.median) * metric.threshold_pct / 100:
        return f"minimum change of {min_change:g} {metric.unit}".strip()
    return f"threshold of {metric.threshold_pct:g}%"


def _evidence(judgement: Judgement, rule: Rule) -> str:
    samples = judgement.samples
    before, after = len(samples.before), len(samples.after)
    if samples.screened:
        return f"from {after} iterations of after against {before} stored ones of before"
    counts = f"{before} iterations before and {after} after"
    if before == after:
        counts = f"{before} iterations a side"
    rounds = len(samples.rounds)
    source = "from the medians of" if rule is Rule.MEDIAN else "from"
    return f"{source} {counts} {'on one install' if rounds == 1 else f'in {rounds} rounds'}"


def failure_sentence(failures: Sequence[Failure]) -> str:
    first = failures[0]
    others = f" ({counted(len(failures) - 1, 'more failure')})" if len(failures) > 1 else ""
    cause = first.message.strip().partition("\n")[0].rstrip(".")
    cause += "" if cause.endswith("?") else "."
    if first.scenario is None:
        return f"Could not measure{others}: {cause}"
    side = f" on {first.side}" if first.side else ""
    return f"{first.scenario} failed{side}{others}: {cause}"


def whole_sentence(verdict: Verdict, metrics: Sequence[MetricComparison]) -> str:
    """Sums up metrics that come worst first, by the one that matters most."""
    gating = [metric for metric in metrics if metric.gating]
    if not metrics:
        return "No verdict: nothing was measured."
    if all(metric.before is None or metric.after is None for metric in metrics):
        return "No verdict: before and after have no metric in common."
    if not gating:
        return f"No verdict: {counted(len(metrics), 'metric')} measured, and none can gate."
    alike = [metric for metric in gating if metric.verdict is verdict]
    lead = alike[-1] if verdict is Verdict.IMPROVED else alike[0]
    detail = f"{lead.scenario} {lead.metric}: {lead.sentence[:1].lower()}{lead.sentence[1:]}"
    if len(gating) == 1:
        return detail
    total = counted(len(gating), "gating metric")
    if verdict is Verdict.UNCHANGED:
        return f"None of {total} regressed; the least favourable is {detail}"
    state = "could not be judged" if verdict is Verdict.INCONCLUSIVE else verdict.value
    return f"{len(alike)} of {total} {state}, {'led by' if len(alike) > 1 else 'namely'} {detail}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
