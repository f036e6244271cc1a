"""Puts an explanation into its comparison: the short why, the top suspect, and the gate."""

from collections.abc import Iterator, Mapping

from analysis.behaviour.calls import Kind
from analysis.behaviour.diff import BehaviourVerdict, FunctionDiff
from analysis.explaining.build_diff import ranked_changes
from analysis.explaining.explanation import Explanation, ScenarioExplanation
from analysis.formats.r8 import mapping as r8_mapping
from analysis.reports.behaviour import wording
from analysis.reports.wording import abridged
from analysis.stats.comparison import Comparison, Failure, FailureKind, Verdict, Why
from analysis.stats.samples import Side
from analysis.stats.sentences import failure_sentence
from analysis.traces.diff.comparison import TOP_CHANGES

MAX_REASONS = 5
"""Of each kind other than trace changes."""

_VALUE_CHARS = 80
_PASSES = (Verdict.UNCHANGED, Verdict.IMPROVED)
_WITH_STACKS = (FailureKind.CRASH, FailureKind.ANR, FailureKind.TEST)


def with_explanation(comparison: Comparison, explanation: Explanation, *, gate: bool) -> Comparison:
    """With `gate`, a function that deviates fails the whole."""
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
    if gate and comparison.metrics:
        warnings += _ungated(scenarios)
    update = {"why": tuple(_why(explanation, deviations)), "warnings": tuple(warnings)}
    explained = comparison.model_copy(update=update)
    if gate and deviations:
        return _failed(explained, deviations)
    if gate and comparison.metrics and comparison.verdict in _PASSES and not _compared(scenarios):
        sentence = "No verdict: behaviour gates, but no function could be compared."
        return explained.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "sentence": sentence})
    # A second phone may have cleared the scenario that was worst when it was explained.
    worst = comparison.metrics[0].scenario if comparison.metrics else None
    top = next((entry.blame for entry in scenarios if entry.scenario == worst), None)
    if comparison.verdict is Verdict.REGRESSED and top and top.suspects:
        sentence = f"{comparison.sentence} {abridged(top.sentence)}"
        return explained.model_copy(update={"sentence": sentence})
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


def _failed(comparison: Comparison, deviations: list[Failure]) -> Comparison:
    had_failed = comparison.verdict is Verdict.FAILED
    return comparison.model_copy(
        update={
            "verdict": Verdict.FAILED,
            "sentence": comparison.sentence if had_failed else failure_sentence(deviations),
            "failures": (*comparison.failures, *deviations),
        }
    )


def _uncollected(explanation: Explanation) -> list[str]:
    """In the terminal, silence would read as no change. The page lists them all."""
    failures = explanation.summary.failures if explanation.summary else ()
    return [f"Some traces are missing. {abridged(first)}" for first in failures[:1]]


def _compared(scenarios: tuple[ScenarioExplanation, ...]) -> set[str]:
    return {
        entry.scenario
        for entry in scenarios
        if entry.behaviour and entry.behaviour.verdict is not BehaviourVerdict.INCOMPARABLE
    }


def _ungated(scenarios: tuple[ScenarioExplanation, ...]) -> list[str]:
    """A gate that saw nothing must not pass for one that held."""
    compared = _compared(scenarios)
    names = ", ".join(e.scenario for e in scenarios if e.behaviour and e.scenario not in compared)
    if compared and not names:
        return []
    return [f"Behaviour gates, but no function could be compared in {names or 'any scenario'}."]


def _why(explanation: Explanation, deviations: list[Failure]) -> Iterator[Why]:
    scenarios = explanation.scenarios
    blamed = [(entry.scenario, entry.blame) for entry in scenarios if entry.blame]
    for scenario, blame in blamed[:MAX_REASONS]:
        yield Why(kind="blame", scenario=scenario, sentence=abridged(blame.sentence))
    for scenario, change in ranked_changes(scenarios)[:TOP_CHANGES]:
        yield Why(kind="trace", scenario=scenario, sentence=abridged(f"{change.sentence}."))
    for failure in deviations[:MAX_REASONS]:
        yield Why(kind="behaviour", scenario=failure.scenario or "", sentence=failure.message)
    breaches = [(e.scenario, s) for e in scenarios if e.contract for s in e.contract.suspects]
    for scenario, suspect in breaches[:MAX_REASONS]:
        yield Why(kind="contract", scenario=scenario, sentence=abridged(f"{suspect.sentence}."))


def _deviation(function: FunctionDiff) -> str:
    first = function.differences[0]
    before, after = wording.contrast(first.before, first.after, _VALUE_CHARS)
    if function.kind is Kind.REQUEST:
        return f"{function.name} now sends {after}, not {before}."
    given = wording.value(first.input, _VALUE_CHARS)
    return f"{function.name} now returns {after} for {given}, not {before}."
