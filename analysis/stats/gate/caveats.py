"""The warnings that come with a verdict: why a metric cannot gate, and what weakens the result."""

import math
from collections.abc import Iterator, Sequence

from analysis.stats.comparison import Conditions, MetricComparison, Summary
from analysis.stats.gate.rule import Judgement
from analysis.stats.policy import Direction
from analysis.stats.sentences import counted

UNCONFIRMED = "No second phone has confirmed the regression: {}."
UNDECIDED = "A second phone could neither confirm this nor rule it out."
DISPUTED = "Two phones disagree about a regression. Check the health of both."

_SPREAD_RISE = 2.0
_HARMLESS_COV = 0.05


def metric_warnings(
    judgement: Judgement, before: Summary | None, after: Summary | None
) -> Iterator[str]:
    if before is None or after is None or judgement.finding is None:
        return
    if judgement.direction is Direction.NONE:
        yield "Does not gate: neither direction is better."
    elif judgement.limits.gate is False:
        yield f"Does not gate: {(judgement.limits.gate_reason or 'gate = false').rstrip('.')}."
    elif not judgement.may_gate:
        return
    elif judgement.limits.gate_reason:
        yield f"Gates: {judgement.limits.gate_reason.rstrip('.')}."
    elif judgement.finding.widened:
        yield "Widened: it is too noisy, or too new, to be held to its threshold."
    if _spread_rose(before, after):
        yield f"The spread rose: CoV {before.cov:.1%} before, {after.cov:.1%} after."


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
    if new := sum(metric.before is None and not metric.gating for metric in metrics):
        yield f"Only after has {counted(new, 'new metric')}, so there is nothing to compare with."


def condition_warnings(conditions: Sequence[Conditions]) -> Iterator[str]:
    if any(phone.virtual for phone in conditions):
        yield "Measured on a virtual phone: the timings are simulated."
    for phone in conditions:
        if phone.clocks == "free":
            yield f"The clocks of {phone.device} were not locked, so its timings vary more."
        if phone.refused:
            yield f"{phone.device} was measured without these steps: {', '.join(phone.refused)}."
