"""Reads a comparison in the light of other runs: of what else lies between its sides, or of itself.

A change is given as the comparisons that measured it, the most telling first.
"""

import math
from collections.abc import Sequence

from analysis.stats.comparison import (
    PASSES,
    Comparison,
    MetricComparison,
    StandIn,
    Unjudged,
    Verdict,
)
from analysis.stats.gate.verdicts import decide
from analysis.stats.policy import Direction
from analysis.stats.sentences import counted

MeasuredChange = Sequence[Comparison]

# The rule's 3.6 and 2.7 standard errors, as multiples of a 95% interval's margin.
_RED_MARGINS, _PASS_MARGINS = 1.8, 1.35
_RULED_OUT_THRESHOLDS = 1.5


def own_share(comparison: Comparison, between: Sequence[MeasuredChange]) -> Comparison:
    """Takes out what the changes between a stand-in and the base are known to have done.

    A slowdown that an unmeasured one could have caused is neither blamed on after nor passed.
    """
    if (stand_in := comparison.stand_in) is None:
        return comparison
    gaps = {(gap.scenario, gap.metric): gap for gap in comparison.unjudged}
    rows, unattributed = [], []
    for row in comparison.metrics:
        key = row.scenario, row.metric
        if row.gating and (key not in gaps or gaps[key].owner == "noise"):
            effects = [_effect(change, row) for change in between]
            if moves := [it for it in effects if isinstance(it, MetricComparison)]:
                row = _less(row, moves)
                gaps.pop(key, None)
            if row.is_red and (stand_in.unmeasured or None in effects):
                row = _unattributed(row, stand_in)
                gaps[key] = Unjudged(scenario=row.scenario, metric=row.metric, reason=row.sentence)
                unattributed.append(key)
        rows.append(row)
    if not comparison.metrics and comparison.verdict in PASSES:
        reason = "The build is that of an older commit, which the base has since improved on."
        for gain in (row for change in between for it in change[:1] for row in it.metrics):
            if gain.gating and gain.verdict is Verdict.IMPROVED:
                gap = Unjudged(scenario=gain.scenario, metric=gain.metric, reason=reason)
                gaps[gain.scenario, gain.metric] = gap
    parts = {
        "metrics": tuple(rows),
        "unjudged": tuple(gaps.values()),
        "stand_in": stand_in.model_copy(update={"unattributed": tuple(unattributed)}),
    }
    judged = comparison.model_copy(update=parts)
    return comparison if judged == comparison else decide(judged)


def still_cleared(comparison: Comparison, changes: Sequence[MeasuredChange]) -> Comparison:
    """Passes what noise left undecided, if it is within its threshold and every change passed."""
    noisy = {(gap.scenario, gap.metric) for gap in comparison.unjudged if gap.owner == "noise"}

    def passed(change: MeasuredChange, row: MetricComparison) -> bool:
        earlier = list(filter(None, (_row_like(row, it) for it in change)))
        return bool(earlier) and all(it.verdict in PASSES for it in earlier)

    cleared = {
        (row.scenario, row.metric): row
        for row in comparison.metrics
        if (row.scenario, row.metric) in noisy
        and row.change_pct is not None
        and harm_pct(row) <= row.threshold_pct
        and all(passed(change, row) for change in changes)
    }
    if not (cleared and changes):
        return comparison
    rows = []
    for row in comparison.metrics:
        if (row.scenario, row.metric) in cleared:
            gist = f"Cleared in its pull request, and {row.change_pct:+.1f}% here, within the noise"
            words = {"gist": gist, "sentence": f"{gist}."}
            row = row.model_copy(update={"verdict": Verdict.UNCHANGED, **words})
        rows.append(row)
    gaps = tuple(gap for gap in comparison.unjudged if (gap.scenario, gap.metric) not in cleared)
    return decide(comparison.model_copy(update={"metrics": tuple(rows), "unjudged": gaps}))


def is_within_accepted(
    comparison: Comparison, accepted: Sequence[MeasuredChange], others: Sequence[MeasuredChange]
) -> bool:
    """Whether the accepted changes account for all that a comparison did not clear.

    Their slowdowns multiply, and the gains of the other changes between its sides count too.
    """
    # A fault of the whole job could hide anything, so its acceptance covers no other.
    gaps = {gap for change in accepted for it in change for gap in it.gaps if gap[0] is not None}
    if not comparison.gaps <= gaps | {(*key, "noise") for key in _uncleared(comparison)}:
        return False
    for key, row in _uncleared(comparison).items():
        allowed = [
            max(rows, key=harm_pct)
            for change in accepted
            if (rows := list(filter(None, (_uncleared(it).get(key) for it in change))))
        ]
        if not allowed and (row in comparison.slowdowns or key not in {it[:2] for it in gaps}):
            return False
        if row.change_pct is None:
            limit = sum(abs(it.change or 0) for it in allowed) * (1 + row.threshold_pct / 100)
            if abs(row.change or 0) > limit:
                return False
            continue
        effects = (_effect(change, row) for change in others)
        gains = [it for it in effects if isinstance(it, MetricComparison) and harm_pct(it) < 0]
        total = math.prod(1 + (it.change_pct or 0) / 100 for it in (*allowed, *gains))
        if harm_pct(row) > max(_sign(row) * 100 * (total - 1), 0) + row.threshold_pct:
            return False
    return bool(accepted) and comparison.verdict not in PASSES


def harm_pct(row: MetricComparison) -> float:
    return _sign(row) * (row.change_pct or 0)


def _sign(row: MetricComparison) -> int:
    return -1 if row.direction is Direction.HIGHER else 1


def _uncleared(comparison: Comparison) -> dict[tuple[str, str], MetricComparison]:
    rows = (it for it in comparison.metrics if it.gating and it.verdict not in PASSES)
    return {(it.scenario, it.metric): it for it in rows if it.before and it.after}


def _row_like(row: MetricComparison, comparison: Comparison) -> MetricComparison | None:
    key = row.scenario, row.metric
    return next((it for it in comparison.metrics if (it.scenario, it.metric) == key), None)


def _effect(change: MeasuredChange, row: MetricComparison) -> MetricComparison | int | None:
    """Returns a change's row if it clearly moved the metric, 0 if it did not, None if unknown."""
    for comparison in change:
        if not comparison.metrics and comparison.verdict in PASSES:
            return 0  # It left the build as it was.
        if (earlier := _row_like(row, comparison)) is None:
            continue
        interval = earlier.interval_pct
        is_sized = all(it.change_pct is not None and it.change_pct > -100 for it in (row, earlier))
        has_moved = interval is not None and (interval[0] > 0 or interval[1] < 0)
        if earlier.verdict is not Verdict.INCONCLUSIVE and has_moved and is_sized:
            return earlier
        if earlier.verdict is Verdict.UNCHANGED:
            return 0
    return None


def _less(row: MetricComparison, moves: Sequence[MetricComparison]) -> MetricComparison:
    """Judges the part of a row's change that the other changes' rows leave."""
    theirs = math.prod(1 + (it.change_pct or 0) / 100 for it in moves)
    own_pct = 100 * ((1 + (row.change_pct or 0) / 100) / theirs - 1)
    margin = (100 + own_pct) * math.hypot(*map(_relative_margin, (row, *moves)))
    harm, threshold = _sign(row) * own_pct, row.threshold_pct
    verdict = Verdict.INCONCLUSIVE
    if abs(harm) > max(threshold, _RED_MARGINS * margin):
        verdict = Verdict.REGRESSED if harm > 0 else Verdict.IMPROVED
    elif harm <= threshold:
        is_ruled_out = harm + _PASS_MARGINS * margin <= _RULED_OUT_THRESHOLDS * threshold
        verdict = Verdict.UNCHANGED if is_ruled_out or row.verdict in PASSES else verdict
    gist = f"{own_pct:+.1f}% of its own, against a threshold of {threshold:g}%"
    whole = (
        f"{row.change_pct:+.1f}% in all, of which earlier commits made {100 * theirs - 100:+.1f}%"
    )
    parts = {
        "verdict": verdict,
        "change_pct": own_pct,
        "change": row.before.median * theirs * own_pct / 100 if row.before else None,
        "interval_pct": (own_pct - margin, own_pct + margin),
        "detectable_pct": max(harm, 0) + _PASS_MARGINS * margin if verdict in PASSES else None,
        "gist": gist,
        "sentence": f"{gist} ({whole}).",
    }
    return row.model_copy(update=parts)


def _relative_margin(row: MetricComparison) -> float:
    low, high = row.interval_pct or (0, 0)
    return (high - low) / 2 / (100 + (row.change_pct or 0))


def _unattributed(row: MetricComparison, stand_in: StandIn) -> MetricComparison:
    size = "Worse" if row.change_pct is None else f"{row.change_pct:+.1f}%"
    sentence = (
        f"{size} against {stand_in.commit[:12]}, but that may be the work of the "
        f"{counted(stand_in.commits, 'commit')} from there to the base. For a verdict, store the "
        "base or update the branch."
    )
    return row.model_copy(
        update={"verdict": Verdict.INCONCLUSIVE, "sentence": sentence, "gist": ""}
    )
