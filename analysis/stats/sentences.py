"""Puts verdicts into plain words: how much, how sure, and on what evidence."""

from collections.abc import Sequence

from analysis.stats.comparison import (
    Comparison,
    Failure,
    Headline,
    Loosening,
    MetricComparison,
    StandIn,
    Verdict,
)
from analysis.stats.gate.rule import Judgement
from analysis.stats.policy import Direction, Rule
from analysis.stats.units import is_time


def metric_wording(metric: MetricComparison, judgement: Judgement, rule: Rule) -> dict[str, str]:
    """Returns a row's `sentence` and `gist`."""
    if not judgement.samples.before:
        return {"sentence": "Measured on after only, so not compared."}
    gist = sentence = _claim(metric, judgement)
    if metric.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
        sentence += f", beyond the {_limit(metric, judgement)}"
    if metric.interval_pct is not None and metric.interval_pct[0] != metric.interval_pct[1]:
        sentence += " (95% interval {:+.1f}% to {:+.1f}%)".format(*metric.interval_pct)
    sentence += f", {_evidence(judgement, rule)}"
    if metric.detectable_pct and round(metric.detectable_pct, 1):
        sentence += f", which rules out {metric.detectable_pct:.1f}% worse"
    return {"sentence": f"{sentence}.", "gist": gist}


def _claim(metric: MetricComparison, judgement: Judgement) -> str:
    amount, word, limit = _amount(metric), _comparative(metric), _limit(metric, judgement)
    if metric.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
        return f"{amount} {word}"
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
    if samples.screened and samples.baseline and samples.baseline.level is not None:
        return f"from {after} iterations of after against the level of before on this phone"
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


def with_headline(comparison: Comparison) -> Comparison:
    """Adds the sentence to a comparison whose verdict is set and whose rows are in order."""
    parts = _headline(comparison)
    sentence = parts.gist + parts.statistics
    return comparison.model_copy(update={"sentence": sentence, "headline": parts})


def _headline(comparison: Comparison) -> Headline:
    verdict, failures = comparison.verdict, comparison.failures
    if verdict is Verdict.FAILED:
        return Headline(gist=failure_sentence([it for it in failures if it.fails_after]))
    if verdict is Verdict.INCONCLUSIVE:
        return Headline(gist=failure_sentence(failures)) if failures else _no_verdict(comparison)
    gating = [row for row in comparison.metrics if row.gating]
    total = counted(len(gating), "gating metric")
    if verdict is not Verdict.REGRESSED and (reservation := _reservation(comparison)):
        opening = f"None of {total} regressed" if gating else "Nothing gates"
        return _about(reservation[1], f"{opening}, but {reservation[0]} ")
    if not gating:
        return Headline(gist="Nothing gates: every metric is exempt, and none regressed.")
    alike = [row for row in gating if row.verdict is verdict]
    row = alike[-1] if verdict is Verdict.IMPROVED else alike[0]
    if len(gating) == 1:
        return _about(row)
    if verdict is Verdict.UNCHANGED:
        return _about(row, f"None of {total} regressed; the least favourable is ")
    leading = "led by" if len(alike) > 1 else "namely"
    return _about(row, f"{len(alike)} of {total} {verdict}, {leading} ")


def _no_verdict(comparison: Comparison) -> Headline:
    rows = {(row.scenario, row.metric): row for row in comparison.metrics}
    if comparison.unjudged:
        first, *others = comparison.unjudged
        name = " ".join(filter(None, (first.scenario, first.metric)))
        opening = f"No verdict on {name}{f' and {len(others)} more' if others else ''}"
        row = rows.get((first.scenario, first.metric or "")) if first.owner == "noise" else None
        return _split(opening, first.reason, row.gist if row else "")
    why = f"{counted(len(rows), 'metric')} measured, and none can gate"
    if all(row.before is None or row.after is None for row in rows.values()):
        why = "before and after have no metric in common" if rows else "nothing was measured"
    return Headline(gist=f"No verdict: {why}.")


def _reservation(comparison: Comparison) -> tuple[str, MetricComparison] | None:
    """Returns the worst that a pass lets by: an exempt red, a widened margin, a slower step."""
    worse = [row for row in comparison.metrics if row.verdict is Verdict.REGRESSED]
    if exempt := [row for row in worse if not row.explains]:
        return f"{counted(len(exempt), 'exempt metric')} regressed, worst", exempt[0]
    if widened := [row for row in comparison.metrics if row.gating and row.widened]:
        blindest = max(widened, key=lambda row: row.detectable_pct or 0)
        return f"noise widened {len(widened)}, most of all", blindest
    return ("a metric that only explains regressed,", worse[0]) if worse else None


def _about(row: MetricComparison, opening: str = "") -> Headline:
    return _split(f"{opening}{row.scenario} {row.metric}", row.sentence, row.gist)


def _split(subject: str, sentence: str, gist: str) -> Headline:
    gist = gist or sentence
    return Headline(gist=f"{subject}: {_lowered(gist)}", statistics=sentence[len(gist) :])


def _lowered(sentence: str) -> str:
    """Lowers a sentence's first letter. A unit such as KB keeps its capitals."""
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


def stand_in_sentence(stand_in: StandIn) -> str:
    back = f"{counted(stand_in.commits, 'commit')} behind it"
    return (
        f"The base {stand_in.base[:12]} itself is not stored, so before is "
        f"{stand_in.commit[:12]}, {back}."
    )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
