"""Puts an explanation into its comparison: the short why, the top suspect, and the gate."""

from collections.abc import Iterator, Mapping

from analysis.behaviour.calls import Kind
from analysis.behaviour.diff import BehaviourVerdict, FunctionDiff
from analysis.builds.diff import ApkDiff
from analysis.builds.sentences import notable_changes
from analysis.explanations.answer import one_answer
from analysis.explanations.build_diff import ranked_changes
from analysis.explanations.explanation import Explanation, ScenarioExplanation
from analysis.formats.r8 import mapping as r8_mapping
from analysis.reports.behaviour import wording
from analysis.reports.wording import abridged
from analysis.stats.comparison import Comparison, Failure, FailureKind, Unjudged, Verdict, Why
from analysis.stats.gate.verdicts import decide
from analysis.stats.samples import Side
from analysis.traces.diff.comparison import TOP_CHANGES

MAX_REASONS = 5
"""Of each kind other than trace changes."""

_VALUE_CHARS = 80
_WITH_STACKS = (FailureKind.CRASH, FailureKind.ANR, FailureKind.TEST)


def with_explanation(
    comparison: Comparison, explanation: Explanation, *, gate: bool, build: ApkDiff | None = None
) -> Comparison:
    """Adds an explanation to its comparison. With `gate`, a deviating function fails the whole."""
    scenarios = explanation.scenarios
    deviations = [
        Failure(
            scenario=entry.scenario,
            side=Side.AFTER,
            kind=FailureKind.BEHAVIOUR,
            message=_deviation(function),
        )
        for entry in scenarios
        for function in entry.deviations
    ]
    warnings = [*comparison.warnings, *explanation.warnings, *_uncollected(explanation)]
    update = {"why": tuple(_why(explanation, deviations)), "warnings": tuple(warnings)}
    if build:
        update["build_changes"] = tuple(map(abridged, notable_changes(build)[:MAX_REASONS]))
    explained = comparison.model_copy(update=update)
    if gate and (deviations or comparison.metrics):
        gaps = (*comparison.unjudged, *_uncompared(comparison, scenarios))
        parts = {"failures": (*comparison.failures, *deviations), "unjudged": gaps}
        explained = decide(explained.model_copy(update=parts))
    # A second phone may have cleared the scenario that was worst when it was explained.
    explained = _with_answer(explained, scenarios, build)
    if top := explanation.top_blame(explained):
        suspect = abridged(top.sentence)
        headline = explained.parts.model_copy(update={"suspect": suspect})
        sentence = f"{explained.sentence} {suspect}"
        return explained.model_copy(update={"sentence": sentence, "headline": headline})
    return explained


def with_restored_stacks(
    failures: tuple[Failure, ...], mappings: Mapping[Side, r8_mapping.Mapping]
) -> tuple[Failure, ...]:
    def restored(failure: Failure) -> Failure:
        mapping = mappings.get(failure.side) if failure.side else None
        if mapping is None or failure.kind not in _WITH_STACKS:
            return failure
        texts = {"message": failure.message, "detail": failure.detail}
        return failure.model_copy(update={k: mapping.restore_stack(v) for k, v in texts.items()})

    return tuple(map(restored, failures))


def _with_answer(
    comparison: Comparison, scenarios: tuple[ScenarioExplanation, ...], build: ApkDiff | None
) -> Comparison:
    if comparison.verdict is not Verdict.REGRESSED:
        return comparison
    worst = comparison.metrics[0]
    entry = next((it for it in scenarios if it.scenario == worst.scenario and it.blame), None)
    if entry is None:
        return comparison
    headline = comparison.parts.model_copy(update={"answer": one_answer(worst, entry, build)})
    return comparison.model_copy(update={"headline": headline})


def _uncollected(explanation: Explanation) -> list[str]:
    """Warns of missing traces, since in the terminal silence would read as no change."""
    failures = explanation.summary.failures if explanation.summary else ()
    return [f"Some traces are missing. {abridged(first)}" for first in failures[:1]]


def _uncompared(
    comparison: Comparison, scenarios: tuple[ScenarioExplanation, ...]
) -> list[Unjudged]:
    """Returns what the behaviour gate could not compare, which must not pass as if it held."""
    verdicts = {it.scenario: it.behaviour.verdict for it in scenarios if it.behaviour}
    names = [name for name, it in verdicts.items() if it is BehaviourVerdict.INCOMPARABLE]
    reason = "Behaviour gates, but no function could be compared."
    return [
        Unjudged(scenario=name, metric="behaviour", reason=reason)
        for name in (names if verdicts else dict.fromkeys(it.scenario for it in comparison.metrics))
    ]


def _why(explanation: Explanation, deviations: list[Failure]) -> Iterator[Why]:
    scenarios = explanation.scenarios
    traced = (it for it in scenarios if not it.only_sampling_tells)
    blamed = [(it.scenario, it.trace_blame) for it in traced if it.trace_blame]
    for scenario, blame in blamed[:MAX_REASONS]:
        yield Why(kind="blame", scenario=scenario, sentence=abridged(blame.sentence))
    sampled = [(it.scenario, it.methods) for it in scenarios if it.methods and _adds_a_name(it)]
    for scenario, methods in sampled[:MAX_REASONS]:
        sentence = f"By sampling, {methods.suspects[0].sentence}."
        yield Why(kind="blame", scenario=scenario, sentence=abridged(sentence))
    for scenario, change in ranked_changes(scenarios)[:TOP_CHANGES]:
        yield Why(kind="trace", scenario=scenario, sentence=abridged(f"{change.sentence}."))
    for failure in deviations[:MAX_REASONS]:
        yield Why(kind="behaviour", scenario=failure.scenario or "", sentence=failure.message)
    breaches = [(e.scenario, s) for e in scenarios if e.contract for s in e.contract.suspects]
    for scenario, suspect in breaches[:MAX_REASONS]:
        yield Why(kind="contract", scenario=scenario, sentence=abridged(f"{suspect.sentence}."))


def _adds_a_name(entry: ScenarioExplanation) -> bool:
    """Whether sampling names a suspect, other than a method whose own span is the top suspect."""
    spans, methods = (it.suspects if it else () for it in (entry.trace_blame, entry.methods))
    if not (methods and spans):
        return bool(methods)
    is_same = methods[0].path[-1].endswith(f".{spans[0].path[-1]}")
    return not (is_same and methods[0].cause is spans[0].cause)


def _deviation(function: FunctionDiff) -> str:
    first = function.differences[0]
    before, after = wording.contrast(first.before, first.after, _VALUE_CHARS)
    if function.kind is Kind.REQUEST:
        return f"{function.name} now sends {after}, not {before}."
    given = wording.value(first.input, _VALUE_CHARS)
    return f"{function.name} now returns {after} for {given}, not {before}."
