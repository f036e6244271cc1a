"""How the results of one commit bear on each other: a rerun pools evidence, and then replaces.

A question is a commit, base, pull request, app, flag, phone model and scenario.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from analysis.stats.comparison import PASSES, Comparison, Failure, MetricComparison
from analysis.stats.gate.pairing import PairedMetric, pair
from analysis.stats.gate.rule import judge_metric
from analysis.stats.gate.strictness import stricter
from analysis.stats.gate.verdicts import decide, judged_row
from analysis.stats.policy import Direction, Policy, Rule
from analysis.stats.samples import Measurements
from analysis.stats.sentences import counted
from analysis.stats.units import conversion_factor


@dataclass(frozen=True)
class Answer:
    """One result for a commit, and the questions that it was asked."""

    comparison: Comparison
    place: Hashable
    """Its base, pull request, app and flag."""
    request: str
    """A fingerprint of the scenarios and phones that it asked for."""
    builds: str
    """A fingerprint of after's builds. Empty for an import, whose builds are not known."""
    pool: str
    """The phone model that it ran on. Empty if it never did."""
    setups: Mapping[str, str]
    """For each scenario that has samples, a fingerprint of how it was measured."""
    apps: tuple[str, str] = ("", "")
    """The hashes of before's and after's app, where they are known."""

    @cached_property
    def failed(self) -> set[str]:
        return {it.scenario or "" for it in self.comparison.failures if it.fails_after}

    @cached_property
    def troubled(self) -> set[str]:
        """The scenarios that it did not clear."""
        red = {row.scenario for row in self.comparison.regressions}
        return red | self.failed | {gap.scenario for gap in self.comparison.unjudged}

    @property
    def stand_in(self) -> str | None:
        return self.comparison.stand_in.commit if self.comparison.stand_in else None

    @property
    def is_empty(self) -> bool:
        return not self.setups and not self.failed

    def asks_as(self, other: "Answer", scenario: str) -> bool:
        """Whether both measured the scenario, and as one question."""
        setup = self.setups.get(scenario)
        is_alike = (self.place, self.pool) == (other.place, other.pool)
        is_alike = is_alike and self.stand_in == other.stand_in
        (before, after), (its_before, its_after) = self.apps, other.apps
        is_swapped = before != after and (before == its_after or after == its_before)
        return (
            is_alike
            and not is_swapped
            and setup is not None
            and setup == other.setups.get(scenario)
        )


@dataclass(frozen=True)
class JudgedRun:
    answer: Answer
    measurements: Measurements
    policy: Policy


def standing(oldest_first: Sequence[Answer]) -> list[int]:
    """Returns the positions of the answers that no other has replaced."""
    return [
        at
        for at, answer in enumerate(oldest_first)
        if not _is_replaced(
            answer, [it for it in oldest_first[at + 1 :] if it.place == answer.place]
        )
        and not any(_outlasts(earlier, answer) for earlier in oldest_first[:at])
    ]


def _outlasts(earlier: Answer, answer: Answer) -> bool:
    """Whether an answer survives a rerun of the same builds, because that measured nothing."""
    asked = (earlier.place, earlier.request, earlier.builds)
    is_rerun = asked == (answer.place, answer.request, answer.builds)
    settles_it = earlier.stand_in is not None and _has_a_nearer_base(answer, earlier)
    is_lost = answer.is_empty and not settles_it
    return is_rerun and is_lost and not earlier.is_empty


def _is_replaced(old: Answer, later: Sequence[Answer]) -> bool:
    if old.stand_in is not None and any(_has_a_nearer_base(it, old) for it in later):
        return True
    # Two sides with one build pass with no phone, and so clear nothing.
    reruns = [
        it
        for it in later
        if it.request == old.request
        and (it.comparison.metrics or it.comparison.verdict not in PASSES)
    ]
    if old.is_empty:
        return bool(reruns)
    # A failure of the job or the lab leaves open all that was asked, which need not be named.
    is_partial = any(failure.scenario is None for failure in old.comparison.failures)
    if is_partial and all(it.is_empty for it in reruns):
        return False
    scenarios = old.troubled or set(old.setups)
    return all(_is_answered(old, scenario, later, reruns) for scenario in scenarios)


def _has_a_nearer_base(new: Answer, old: Answer) -> bool:
    """Whether it answers the same request since the base, or a commit nearer to it, was stored."""
    is_the_bases_build = new.builds == old.builds and new.comparison.verdict in PASSES
    is_alike = new.request == old.request and new.stand_in not in (old.stand_in, "")
    return is_alike and (is_the_bases_build or not new.is_empty)


def _is_answered(old: Answer, name: str, later: Sequence[Answer], reruns: Sequence[Answer]) -> bool:
    alike = [it for it in later if it.pool == old.pool]
    if any(name in it.failed for it in alike):
        return True
    if name in old.setups:
        # Files from two different phones answer for neither, and either may answer for them.
        is_of_no_model = not old.pool and name not in {
            it.scenario for it in old.comparison.regressions
        }
        return any(old.asks_as(it, name) or (is_of_no_model and name in it.setups) for it in later)
    # A set-up test is no scenario, so any scenario that ran shows that it no longer fails.
    if name in old.failed:
        got_further = not old.setups and any(it.setups and it.pool == old.pool for it in reruns)
        return got_further or any(name in it.setups for it in alike)
    return any(name in it.setups for it in alike) or any(
        name in it.setups or name in it.troubled for it in reruns if not it.is_empty
    )


def pooled(new: JudgedRun, earlier: Sequence[JudgedRun], *, is_latest: bool = True) -> Comparison:
    """Returns the new comparison, judged with all the earlier evidence on the same questions.

    `earlier` is oldest first. `is_latest` is false for a job that ends after a later one.
    """
    comparison = new.answer.comparison
    rows = {(row.scenario, row.metric): row for row in comparison.metrics}
    gaps = {(gap.scenario, gap.metric): gap for gap in comparison.unjudged}
    found: dict[tuple[str, str], list[tuple[JudgedRun, PairedMetric]]] = defaultdict(list)
    for old in earlier:
        shared = {name for name in new.answer.setups if old.answer.asks_as(new.answer, name)}
        if old.answer.builds != new.answer.builds:
            # Building a commit again often changes only its bytes, and must not forget a red.
            shared &= old.answer.troubled
            shared -= _clearly_apart(old.answer.comparison, comparison) if is_latest else set()
        for samples in pair(old.measurements.only(shared)):
            if not _is_spoiled(samples, old):
                found[samples.scenario, samples.metric].append((old, samples))
    own = {(it.scenario, it.metric): it for it in pair(new.measurements)} if found else {}
    runs = {id(old): old for sources in found.values() for old, _ in sources}.values()
    # The median rule lets one mild run overrule a red one, which is rerunning until green.
    policy = new.policy.model_copy(update={"rule": Rule.ROUNDS})
    policy = reduce(stricter, (old.policy for old in runs), policy)
    for key, sources in found.items():
        mine, gap = own.get(key), gaps.pop(key, None)
        counts = mine is not None and bool(mine.rounds) and not _is_spoiled(mine, new)
        samples = _joined([*(it for _, it in sources), *([mine] if mine and counts else [])])
        alone = rows.get(key)
        if counts and alone and alone.verdict in PASSES and not alone.widened:
            samples = replace(samples, is_corroborated=True)
        # What the new run lacks or spoiled stays unjudged, unless it is red without it.
        known = [gap] if gap and not counts else []
        row, gap = judged_row(judge_metric(samples, policy), policy, known_gaps=known)
        last = _row_of(sources[-1][0].answer.comparison, key)
        rows[key] = row = _unless_still_red(row, alone, last, policy)
        if gap and not row.is_red:
            gaps[key] = gap
    asked = new.answer.place, new.answer.pool, new.answer.builds
    alike = [
        it.answer for it in earlier if (it.answer.place, it.answer.pool, it.answer.builds) == asked
    ]
    # Results can come in shards, each of which lacks the others' scenarios.
    left = (gap for gap in gaps.values() if gap.metric or not _was_cleared(gap.scenario, alike))
    parts = {
        "metrics": tuple(rows.values()),
        "unjudged": tuple(left),
        "failures": (*comparison.failures, *_standing_failures(new.answer, alike)),
    }
    if all(value == getattr(comparison, name) for name, value in parts.items()):
        return comparison
    count = counted(max(len(runs), len(alike)), "earlier run")
    note = f"Judged together with {count} of the same commit and base."
    return decide(comparison.model_copy(update=parts | {"warnings": (note, *comparison.warnings)}))


def _was_cleared(scenario: str, earlier: Sequence[Answer]) -> bool:
    tried = [it for it in earlier if scenario in it.setups or scenario in it.failed]
    return bool(tried) and scenario not in tried[-1].troubled


def _standing_failures(new: Answer, earlier: Sequence[Answer]) -> Iterator[Failure]:
    """Yields a scenario's last failure, until as many runs have got through it as have failed."""
    for name in sorted(set(new.setups) - new.failed):
        failed = [it for it in earlier if name in it.failed and name not in it.setups]
        if len(failed) > (clean := 1 + sum(name in it.setups for it in earlier)):
            last = next(
                it
                for it in failed[-1].comparison.failures
                if it.scenario == name and it.fails_after
            )
            message = f"It failed in {len(failed)} of {len(failed) + clean} runs. {last.message}"
            yield last.model_copy(update={"message": message, "evidence": ()})


def _is_spoiled(samples: PairedMetric, run: JudgedRun) -> bool:
    """Whether it was unjudged for something that its samples do not show, such as a failed run."""
    key = samples.scenario, samples.metric
    if (*key, "job") not in run.answer.comparison.gaps:
        return False
    return judged_row(judge_metric(samples, run.policy), run.policy)[1] is None


def _row_of(comparison: Comparison, key: tuple[str, str]) -> MetricComparison | None:
    return next((row for row in comparison.metrics if (row.scenario, row.metric) == key), None)


def _clearly_apart(old: Comparison, new: Comparison) -> set[str]:
    """Returns the scenarios whose uncleared metrics are all clearly different in a new build."""
    apart: dict[str, bool] = {}
    for was in old.metrics:
        if was.gating and was.verdict not in PASSES:
            row = _row_of(new, (was.scenario, was.metric))
            first, second = was.interval_pct, row.interval_pct if row and row.rounds else None
            differs = first and second and (first[0] > second[1] or second[0] > first[1])
            apart[was.scenario] = apart.get(was.scenario, True) and bool(differs)
    return {name for name, differs in apart.items() if differs}


def _joined(runs: Sequence[PairedMetric]) -> PairedMetric:
    """One metric's rounds from several runs. A block that is sent again is no new evidence."""
    paired = [run for run in runs if run.rounds and not run.screened]
    if not paired:
        return runs[-1]
    unit = paired[-1].unit
    rounds: list[tuple[tuple[float, ...], tuple[float, ...]]] = []
    for run in paired:
        if (factor := conversion_factor(run.unit, unit)) is None:
            return replace(paired[-1], rounds=[], foreign_unit=run.unit)
        seen = {after for _, after in rounds}
        for round_ in run.rounds:
            before, after = (tuple(sorted(value * factor for value in side)) for side in round_)
            if after not in seen:
                rounds.append((before, after))
    return replace(
        paired[-1],
        explains=all(run.explains for run in paired),
        before=[value for before, _ in rounds for value in before],
        after=[value for _, after in rounds for value in after],
        rounds=rounds,
        lost_share=sum(run.lost_share for run in paired) / len(paired),
    )


def _unless_still_red(
    row: MetricComparison,
    own: MetricComparison | None,
    last: MetricComparison | None,
    policy: Policy,
) -> MetricComparison:
    """Keeps a red row until all the evidence together clears it, at its own threshold."""
    reds = [it for it in (own, last) if it and it.is_red]
    harm = (row.change_pct or 0) * (-1 if row.direction is Direction.HIGHER else 1)
    is_cleared = row.verdict in PASSES and not (row.widened and harm > row.threshold_pct)
    if not reds or is_cleared or row.is_red or policy.exempts(row.scenario, row.metric):
        return row
    note = "It stays red until all of its runs together clear it, and they do not."
    return reds[0].model_copy(update={"warnings": tuple(dict.fromkeys((*reds[0].warnings, note)))})
