"""The final word on a job: each metric's verdict, and the whole's."""

import math
from collections.abc import Iterable, Sequence

from analysis.stats import caveats
from analysis.stats.comparison import (
    Comparison,
    Conditions,
    Failure,
    FailureKind,
    MetricComparison,
    Summary,
    Verdict,
)
from analysis.stats.pairing import Block
from analysis.stats.policy import Direction, Policy, Rule
from analysis.stats.rule import Finding, Judgement, has_enough, judge
from analysis.stats.samples import Measurements, Side
from analysis.stats.sentences import failure_sentence, metric_sentence, whole_sentence
from analysis.stats.spread import cov, median

_WORST_FIRST = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.UNCHANGED, Verdict.IMPROVED)
_DECISIVE_FIRST = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.IMPROVED, Verdict.UNCHANGED)


def compare(
    measurements: Measurements,
    policy: Policy,
    *,
    failures: Sequence[Failure] = (),
    conditions: Sequence[Conditions] = (),
) -> Comparison:
    """Judges whatever was measured, taking its last round as the last there will be."""
    metrics = [_metric_comparison(judgement, policy) for judgement in judge(measurements, policy)]
    warnings = list(caveats.evidence_warnings(metrics))
    return _whole(metrics, failures, policy.rule, conditions, warnings)


def confirm(first: Comparison, second: Comparison) -> Comparison:
    """Weighs a second phone's comparison of the red scenarios. It can doubt a red, not pass it."""
    seen_again = {(metric.scenario, metric.metric): metric for metric in second.metrics}
    metrics = [
        _confirmed(metric, seen_again.get((metric.scenario, metric.metric)))
        if metric.gating and metric.verdict is Verdict.REGRESSED
        else metric
        for metric in first.metrics
    ]
    warnings = list(first.warnings)
    if any(old.verdict != new.verdict for old, new in zip(first.metrics, metrics, strict=True)):
        warnings.append(caveats.DISPUTED)
    failures = (*first.failures, *filter(_fails_after, second.failures))
    return _whole(metrics, failures, first.rule, first.conditions + second.conditions, warnings)


def identical_sides(policy: Policy) -> Comparison:
    """The verdict on two sides with the same build and flags, which needs no phone."""
    sentence = "Both sides are the same build with the same flags, so no phone was used."
    return Comparison(verdict=Verdict.UNCHANGED, sentence=sentence, metrics=(), rule=policy.rule)


def _metric_comparison(judgement: Judgement, policy: Policy) -> MetricComparison:
    samples, finding = judgement.samples, judgement.finding
    before, after = _summary(samples.before), _summary(samples.after)
    metric = MetricComparison(
        scenario=samples.scenario,
        metric=samples.metric,
        unit=samples.unit,
        verdict=finding.verdict if finding else Verdict.INCONCLUSIVE,
        gating=judgement.gating,
        before=before,
        after=after,
        change_pct=finding.scale.percent_of(finding.estimate.shift) if finding else None,
        interval_pct=_interval_pct(finding) if finding and has_enough(samples) else None,
        threshold_pct=judgement.limits.threshold_pct or policy.threshold_pct,
        warnings=tuple(caveats.metric_warnings(judgement, before, after)),
        direction=judgement.direction,
        change=finding.scale.change_of(finding.estimate.shift) if finding else None,
        explains=samples.explains and not judgement.may_gate,
        rounds=0 if samples.screened else len(samples.rounds),
    )
    return metric.model_copy(update={"sentence": metric_sentence(metric, judgement, policy.rule)})


def _summary(values: Block) -> Summary | None:
    return Summary(n=len(values), median=median(values), cov=cov(values)) if values else None


def _interval_pct(finding: Finding) -> tuple[float, float] | None:
    shift, margin = finding.estimate.shift, finding.estimate.margin
    low, high = finding.scale.percent_of(shift - margin), finding.scale.percent_of(shift + margin)
    return None if low is None or high is None else (low, high)


def _confirmed(red: MetricComparison, again: MetricComparison | None) -> MetricComparison:
    claim = red.sentence.removesuffix(".")
    if again is None or again.verdict is Verdict.INCONCLUSIVE:
        return red.model_copy(update={"warnings": (*red.warnings, caveats.UNDECIDED)})
    seen = "" if again.change_pct is None else f" ({again.change_pct:+.1f}%)"
    if again.verdict is Verdict.REGRESSED:
        return red.model_copy(update={"sentence": f"{claim}; a second phone confirms it{seen}."})
    return red.model_copy(
        update={
            "verdict": Verdict.INCONCLUSIVE,
            "sentence": f"{claim}, but a second phone does not see it{seen}.",
            "warnings": (*red.warnings, "It regressed on one phone and not on another."),
        }
    )


def _whole(
    metrics: Iterable[MetricComparison],
    failures: Sequence[Failure],
    rule: Rule,
    conditions: Sequence[Conditions],
    warnings: Sequence[str],
) -> Comparison:
    ordered = sorted(metrics, key=_severity)
    seen = {metric.verdict for metric in ordered if metric.gating}
    verdict = min(seen, key=_DECISIVE_FIRST.index, default=Verdict.INCONCLUSIVE)
    if on_after := [failure for failure in failures if _fails_after(failure)]:
        verdict, sentence = Verdict.FAILED, failure_sentence(on_after)
    elif failures and verdict is not Verdict.REGRESSED:
        verdict, sentence = Verdict.INCONCLUSIVE, failure_sentence(failures)
    else:
        sentence = whole_sentence(verdict, ordered)
    return Comparison(
        verdict=verdict,
        sentence=sentence,
        metrics=tuple(ordered),
        failures=tuple(failures),
        rule=rule,
        conditions=tuple(conditions),
        warnings=tuple(dict.fromkeys([*caveats.condition_warnings(conditions), *warnings])),
    )


def _fails_after(failure: Failure) -> bool:
    return failure.side is Side.AFTER and failure.kind not in (FailureKind.LAB, FailureKind.JOB)


def _severity(metric: MetricComparison) -> tuple[bool, int, bool, float]:
    change_pct = metric.change_pct
    if change_pct is None:
        # No percentage describes a move away from zero, and none is larger.
        change_pct = math.copysign(math.inf, metric.change or 1)
    harm = -change_pct if metric.direction is Direction.HIGHER else change_pct
    uncompared = metric.change is None and not metric.gating
    return uncompared, _WORST_FIRST.index(metric.verdict), not metric.gating, -harm
