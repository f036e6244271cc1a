"""Puts verdicts into plain words: how much, how sure, and on what evidence."""

from collections.abc import Sequence

from analysis.stats.comparison import Comparison, Failure, Loosening, MetricComparison, Verdict
from analysis.stats.policy import Direction, Rule
from analysis.stats.rule import Judgement
from analysis.stats.units import is_time


def metric_sentence(metric: MetricComparison, judgement: Judgement, rule: Rule) -> str:
    samples = judgement.samples
    if not samples.before:
        return "Measured on after only, so not compared."
    interval = ""
    if metric.interval_pct is not None and metric.interval_pct[0] != metric.interval_pct[1]:
        interval = " (95% interval {:+.1f}% to {:+.1f}%)".format(*metric.interval_pct)
    ruled_out = (
        f", which rules out {metric.detectable_pct:.1f}% worse" if metric.detectable_pct else ""
    )
    return f"{_claim(metric, judgement)}{interval}, {_evidence(judgement, rule)}{ruled_out}."


def _claim(metric: MetricComparison, judgement: Judgement) -> str:
    amount, word, limit = _amount(metric), _comparative(metric), _limit(metric, judgement)
    if metric.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
        return f"{amount} {word}, beyond the {limit}"
    if metric.verdict is Verdict.UNCHANGED:
        found = judgement.finding
        if found is not None and abs(found.estimate.shift) > found.estimate.margin:
            return f"{amount} {word}, within {'its noise' if metric.widened else f'the {limit}'}"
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


def headline(comparison: Comparison) -> str:
    """Tells the worst thing in a comparison whose verdict is set and whose rows are in order."""
    verdict, failures = comparison.verdict, comparison.failures
    if verdict is Verdict.FAILED:
        return failure_sentence([failure for failure in failures if failure.fails_after])
    if verdict is Verdict.INCONCLUSIVE:
        return failure_sentence(failures) if failures else _no_verdict(comparison)
    gating = [row for row in comparison.metrics if row.gating]
    total = counted(len(gating), "gating metric")
    if verdict is not Verdict.REGRESSED and (reservation := _reservation(comparison)):
        return f"{f'None of {total} regressed' if gating else 'Nothing gates'}, but {reservation}"
    if not gating:
        return "Nothing gates: every metric is exempt, and none regressed."
    alike = [row for row in gating if row.verdict is verdict]
    detail = _detail(alike[-1] if verdict is Verdict.IMPROVED else alike[0])
    if len(gating) == 1:
        return detail
    if verdict is Verdict.UNCHANGED:
        return f"None of {total} regressed; the least favourable is {detail}"
    return f"{len(alike)} of {total} {verdict}, {'led by' if len(alike) > 1 else 'namely'} {detail}"


def _no_verdict(comparison: Comparison) -> str:
    if comparison.unjudged:
        first, *others = comparison.unjudged
        name = " ".join(filter(None, (first.scenario, first.metric)))
        more = f" and {len(others)} more" if others else ""
        return f"No verdict on {name}{more}: {_lowered(first.reason)}"
    if not comparison.metrics:
        return "No verdict: nothing was measured."
    if all(row.before is None or row.after is None for row in comparison.metrics):
        return "No verdict: before and after have no metric in common."
    return f"No verdict: {counted(len(comparison.metrics), 'metric')} measured, and none can gate."


def _reservation(comparison: Comparison) -> str | None:
    """The worst that a pass lets by: an exempt regression, a widened margin, a slower step."""
    worse = [row for row in comparison.metrics if row.verdict is Verdict.REGRESSED]
    if exempt := [row for row in worse if not row.explains]:
        return f"{counted(len(exempt), 'exempt metric')} regressed, worst {_detail(exempt[0])}"
    if widened := [row for row in comparison.metrics if row.gating and row.widened]:
        blindest = max(widened, key=lambda row: row.detectable_pct or 0)
        return f"noise widened {len(widened)}, most of all {_detail(blindest)}"
    return f"a metric that only explains regressed, {_detail(worse[0])}" if worse else None


def _detail(row: MetricComparison) -> str:
    return f"{row.scenario} {row.metric}: {_lowered(row.sentence)}"


def _lowered(sentence: str) -> str:
    """A unit such as KB keeps its capitals."""
    return (
        sentence[:1].lower() + sentence[1:] if sentence[1:2].lower() == sentence[1:2] else sentence
    )


def loosening_sentence(change: Loosening) -> str:
    of = " ".join(filter(None, (change.scenario, change.metric)))
    what = f"removes the scenario {of}"
    if change.setting:
        values = f"from {change.base or 'unset'} to {change.proposed or 'unset'}"
        what = f"changes {change.setting}{f' of {of}' if of else ''} {values}"
    return f"This pull request's suite {what}. That takes effect once it is merged or accepted."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
