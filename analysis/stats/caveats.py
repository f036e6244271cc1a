"""The warnings that come with a verdict: why a metric cannot gate, and what weakens the result."""

import math
from collections.abc import Iterator, Sequence

from analysis.stats.admission import CANDIDACY
from analysis.stats.comparison import Conditions, MetricComparison, Summary, Verdict
from analysis.stats.policy import Direction
from analysis.stats.rule import Judgement
from analysis.stats.sentences import counted
from analysis.stats.spread import MAX_COV, is_noisy

UNCONFIRMED = "No second phone has confirmed the regression"
UNDECIDED = "A second phone could neither confirm this nor rule it out."
DISPUTED = "Two phones disagree about a regression. Check the health of both."

_SPREAD_RISE = 2.0
_HARMLESS_COV = 0.05


def metric_warnings(
    judgement: Judgement, before: Summary | None, after: Summary | None
) -> Iterator[str]:
    if before is None or after is None:
        yield f"Measured on {'before' if before else 'after'} only."
        return
    if judgement.finding is None:
        yield f"The units differ: {judgement.samples.unit} and {judgement.samples.foreign_unit}."
        return
    if judgement.samples.explains and not judgement.may_gate:
        return
    if not judgement.gating:
        yield f"Does not gate: {_why_not_gating(judgement, before).rstrip('.')}."
    elif judgement.limits.gate and judgement.limits.gate_reason:
        yield f"Gates: {judgement.limits.gate_reason.rstrip('.')}."
    if _spread_rose(before, after):
        yield f"The spread rose: CoV {before.cov:.1%} before, {after.cov:.1%} after."


def _why_not_gating(judgement: Judgement, before: Summary) -> str:
    if judgement.direction is Direction.NONE:
        return "neither direction is better"
    if judgement.limits.gate is False:
        return judgement.limits.gate_reason or "gate = false"
    if not is_noisy(judgement.samples.before):
        return f"{CANDIDACY}, and before has only {before.n}"
    if before.cov is None:
        return "before varies around zero, so it has no CoV"
    return f"before is too noisy, with a CoV of {before.cov:.1%} where the limit is {MAX_COV:.0%}"


def _spread_rose(before: Summary, after: Summary) -> bool:
    if before.cov is None or after.cov is None or after.cov < _HARMLESS_COV:
        return False
    # The logarithm of a standard deviation has a variance of about 1 / (2 (n - 1)).
    error = math.sqrt(0.5 / (before.n - 1) + 0.5 / (after.n - 1))
    return after.cov > before.cov * max(_SPREAD_RISE, math.exp(3 * error))


def evidence_warnings(metrics: Sequence[MetricComparison]) -> Iterator[str]:
    compared = [metric for metric in metrics if metric.change is not None]
    if compared and all(metric.rounds == 1 for metric in compared):
        yield "This rests on one install of each side, and installs of one build can differ."
    if left_out := len(metrics) - len(compared):
        yield f"{counted(left_out, 'metric')} could not be compared between the sides."
    red = (metric for metric in metrics if metric.verdict is Verdict.REGRESSED)
    if ungated := [metric for metric in red if not (metric.gating or metric.explains)]:
        worst = f"{ungated[0].scenario} {ungated[0].metric}"
        yield f"{counted(len(ungated), 'metric')} that cannot gate regressed, {worst} the most."


def condition_warnings(conditions: Sequence[Conditions]) -> Iterator[str]:
    if any(phone.virtual for phone in conditions):
        yield "Measured on a virtual phone: the timings are simulated."
    for phone in conditions:
        if phone.clocks == "free":
            yield f"The clocks of {phone.device} were not locked, so its timings vary more."
        if phone.refused:
            yield f"{phone.device} was measured without these steps: {', '.join(phone.refused)}."
