"""The gate: a pass means that everything expected was measured and cleared.

`compare` judges samples, and `decide` is the one place where a whole verdict is made. Whatever adds
to a comparison later, such as a second phone, a rerun or a behaviour diff, goes through it again.
"""

import math
from collections.abc import Sequence

from analysis.stats.comparison import (
    PASSES,
    Comparison,
    Conditions,
    Expected,
    Failure,
    MetricComparison,
    Summary,
    Unjudged,
    Verdict,
)
from analysis.stats.gate import caveats
from analysis.stats.gate.gaps import metric_gap, scenario_gaps, unknown_metrics
from analysis.stats.gate.pairing import Block
from analysis.stats.gate.rule import Finding, Judgement, has_enough, judge
from analysis.stats.policy import Direction, Policy
from analysis.stats.samples import Measurements
from analysis.stats.sentences import metric_wording, with_headline
from analysis.stats.spread import cov, median

_WORST_FIRST = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.UNCHANGED, Verdict.IMPROVED)
_NOTHING_MORE = Expected()


def compare(
    measurements: Measurements,
    policy: Policy,
    expected: Expected = _NOTHING_MORE,
    *,
    failures: Sequence[Failure] = (),
    unjudged: Sequence[Unjudged] = (),
    conditions: Sequence[Conditions] = (),
) -> Comparison:
    """Judges what was measured against what was expected, taking the last round as the last.

    `unjudged` is what the agent or a file's reader already knows cannot be cleared.
    """
    judged = [
        judged_row(judgement, policy, expected, unjudged)
        for judgement in judge(measurements, policy)
    ]
    rows = [row for row, _ in judged]
    gaps = [gap for _, gap in judged if gap]
    return decide(
        Comparison(
            verdict=Verdict.INCONCLUSIVE,
            sentence="",
            metrics=tuple(rows),
            failures=(*failures, *unknown_metrics(rows, expected)),
            unjudged=(*gaps, *scenario_gaps(rows, policy, expected, failures, unjudged)),
            loosened=expected.loosened,
            rule=policy.rule,
            conditions=tuple(conditions),
            warnings=(*caveats.condition_warnings(conditions), *caveats.evidence_warnings(rows)),
        )
    )


def decide(draft: Comparison) -> Comparison:
    """Returns the comparison worst first, with the verdict and the headline that its parts give."""
    rows = sorted(draft.metrics, key=_severity)
    gating = [row for row in rows if row.gating]
    given = {(gap.scenario, gap.metric): gap for gap in draft.unjudged}
    unjudged = [
        given.pop(
            (row.scenario, row.metric),
            Unjudged(scenario=row.scenario, metric=row.metric, reason=row.sentence, owner="noise"),
        )
        for row in gating
        if row.verdict is Verdict.INCONCLUSIVE
    ]
    unjudged += given.values()
    verdicts = {row.verdict for row in gating}
    if any(failure.fails_after for failure in draft.failures):
        verdict = Verdict.FAILED
    elif Verdict.REGRESSED in verdicts:
        verdict = Verdict.REGRESSED
    elif draft.failures or unjudged or not (gating or any(row.exempt for row in rows)):
        verdict = Verdict.INCONCLUSIVE
    else:
        verdict = Verdict.IMPROVED if Verdict.IMPROVED in verdicts else Verdict.UNCHANGED
    decided = draft.model_copy(
        update={
            "verdict": verdict,
            "metrics": tuple(rows),
            "unjudged": tuple(unjudged),
            "warnings": tuple(dict.fromkeys(draft.warnings)),
        }
    )
    return with_headline(decided)


def confirm(first: Comparison, second: Comparison) -> Comparison:
    """Weighs a second phone's comparison of the red scenarios. It can doubt a red, not pass it."""
    seen_again = {(row.scenario, row.metric): row for row in second.metrics}
    rows = tuple(
        _confirmed(row, seen_again.get((row.scenario, row.metric))) if row.is_red else row
        for row in first.metrics
    )
    disputed = any(old.verdict != new.verdict for old, new in zip(first.metrics, rows, strict=True))
    parts = {
        "metrics": rows,
        "disputed": disputed,
        "failures": (*first.failures, *(it for it in second.failures if it.fails_after)),
        "conditions": first.conditions + second.conditions,
        "warnings": (
            *caveats.condition_warnings(first.conditions + second.conditions),
            *first.warnings,
            *([caveats.DISPUTED] if disputed else []),
        ),
    }
    return decide(first.model_copy(update=parts))


def identical_sides(policy: Policy, expected: Expected = _NOTHING_MORE) -> Comparison:
    """The verdict on two sides with the same build and flags, which needs no phone."""
    return Comparison(
        verdict=Verdict.UNCHANGED,
        sentence="Both sides are the same build with the same flags, so no phone was used.",
        metrics=(),
        loosened=expected.loosened,
        rule=policy.rule,
    )


def judged_row(
    judgement: Judgement,
    policy: Policy,
    expected: Expected = _NOTHING_MORE,
    known_gaps: Sequence[Unjudged] = (),
) -> tuple[MetricComparison, Unjudged | None]:
    """Returns a metric's row and, if something other than noise leaves it unjudged, what."""
    samples, finding = judgement.samples, judgement.finding
    before, after = _summary(samples.before), _summary(samples.after)
    gap = metric_gap(judgement, expected, known_gaps)
    ruled_out = None if gap or finding is None else finding.ruled_out
    detectable_pct = None if ruled_out is None else finding and finding.scale.percent_of(ruled_out)
    row = MetricComparison(
        scenario=samples.scenario,
        metric=samples.metric,
        unit=samples.unit,
        verdict=finding.verdict if finding and not gap else Verdict.INCONCLUSIVE,
        gating=judgement.may_gate and bool(finding or gap),
        before=before,
        after=after,
        change_pct=finding.scale.percent_of(finding.estimate.shift) if finding else None,
        interval_pct=_interval_pct(finding) if finding and has_enough(samples) else None,
        threshold_pct=judgement.limits.threshold_pct or policy.threshold_pct,
        detectable_pct=detectable_pct and abs(detectable_pct),
        widened=bool(finding and finding.widened and not gap),
        exempt=judgement.limits.gate is False and finding is not None,
        warnings=tuple(caveats.metric_warnings(judgement, before, after)),
        direction=judgement.direction,
        change=finding.scale.change_of(finding.estimate.shift) if finding else None,
        explains=samples.explains and not judgement.may_gate,
        rounds=0 if samples.screened else len(samples.rounds),
    )
    words = {"sentence": gap.reason} if gap else metric_wording(row, judgement, policy.rule)
    return row.model_copy(update=words), gap if row.gating else None


def _summary(values: Block) -> Summary | None:
    return Summary(n=len(values), median=median(values), cov=cov(values)) if values else None


def _interval_pct(finding: Finding) -> tuple[float, float] | None:
    shift, margin = finding.estimate.shift, finding.estimate.margin
    low, high = finding.scale.percent_of(shift - margin), finding.scale.percent_of(shift + margin)
    return None if low is None or high is None else (low, high)


def _confirmed(red: MetricComparison, again: MetricComparison | None) -> MetricComparison:
    claim = red.sentence.removesuffix(".")
    if again is None or again.verdict is Verdict.INCONCLUSIVE or again.widened:
        warnings = (*red.warnings, caveats.UNDECIDED)
        return red.model_copy(update={"warnings": warnings, "second_phone_unsure": True})
    seen = "" if again.change_pct is None else f" ({again.change_pct:+.1f}%)"
    if again.verdict not in PASSES:
        return red.model_copy(update={"sentence": f"{claim}; a second phone confirms it{seen}."})
    return red.model_copy(
        update={
            "verdict": Verdict.INCONCLUSIVE,
            "sentence": f"{claim}, but a second phone does not see it{seen}.",
            "warnings": (*red.warnings, "It regressed on one phone and not on another."),
        }
    )


def _severity(row: MetricComparison) -> tuple[bool, int, bool, float]:
    change_pct = row.change_pct
    if change_pct is None:
        # No percentage describes a move away from zero, and none is larger.
        change_pct = math.copysign(math.inf, row.change or 1)
    harm = -change_pct if row.direction is Direction.HIGHER else change_pct
    uncompared = row.change is None and not row.gating
    return uncompared, _WORST_FIRST.index(row.verdict), not row.gating, -harm
