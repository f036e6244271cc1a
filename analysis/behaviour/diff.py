"""Compares two builds on the inputs that both were given."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import JsonValue

from analysis.behaviour.calls import BehaviourLog, InputCase, Kind, RecordedCall, behaviour_of
from analysis.behaviour.documents import differing_fields, distinct, key_of, without
from analysis.stats.samples import Side
from analysis.values import Value

MAX_LISTED_INPUTS = 100
MAX_LISTED_OUTPUTS = 5
MAX_LISTED_FIELDS = 20


class BehaviourVerdict(StrEnum):
    """Whether two builds behave alike, worst first."""

    DEVIATES = "deviates"
    INCOMPARABLE = "incomparable"
    SAME = "same"


class Reason(StrEnum):
    """Why a function is incomparable."""

    SELF_DISAGREEMENT = "self_disagreement"
    ARGUMENTS_CHANGED = "arguments_changed"
    NO_SHARED_INPUT = "no_shared_input"
    ONLY_BEFORE = "only_before"
    ONLY_AFTER = "only_after"


class Difference(Value):
    input: JsonValue
    before: JsonValue
    after: JsonValue


class SelfDisagreement(Value):
    side: Side
    input: JsonValue
    outputs: tuple[JsonValue, ...]
    outputs_left_out: int


class FunctionDiff(Value):
    name: str
    kind: Kind
    verdict: BehaviourVerdict
    reason: Reason | None = None
    shared: int
    """How many inputs both builds were given."""
    agree_pct: float | None = None
    """Of the shared inputs, those with the same output."""
    covered_pct: float | None
    """Of before's inputs, those that after was given too."""
    differences: tuple[Difference, ...] = ()
    """The first 100 inputs whose outputs differ."""
    differences_left_out: int = 0
    self_disagreements: tuple[SelfDisagreement, ...] = ()
    """The first 100 inputs for which one build gave several outputs."""
    self_disagreements_left_out: int = 0
    fields: tuple[str, ...] = ()
    """Where the outputs differ, between the builds or within one."""
    fields_left_out: int = 0


class BehaviourDiff(Value):
    verdict: BehaviourVerdict
    """`deviates` if any function does, and otherwise `same` if any could be compared."""
    functions: tuple[FunctionDiff, ...]
    """Worst first."""
    ignored: tuple[str, ...] = ()


_Cases = dict[str, InputCase]


def diff_behaviour(
    before: BehaviourLog, after: BehaviourLog, ignore: Iterable[str] = ()
) -> BehaviourDiff:
    """Compares two builds, leaving the fields in `ignore` out of both inputs and outputs."""
    ignored = tuple(dict.fromkeys(ignore))
    old, new = _cases_by_function(before, ignored), _cases_by_function(after, ignored)
    functions = [_compare(*key, old.get(key, {}), new.get(key, {})) for key in old | new]
    functions.sort(
        key=lambda f: (list(BehaviourVerdict).index(f.verdict), f.agree_pct or 0, f.name, f.kind)
    )
    verdicts = {function.verdict for function in functions}
    order = BehaviourVerdict.DEVIATES, BehaviourVerdict.SAME
    verdict = next((it for it in order if it in verdicts), BehaviourVerdict.INCOMPARABLE)
    return BehaviourDiff(verdict=verdict, functions=tuple(functions), ignored=ignored)


def _cases_by_function(
    behaviour: BehaviourLog, ignored: tuple[str, ...]
) -> dict[tuple[Kind, str], _Cases]:
    return {
        (function.kind, function.name): {key_of(case.input): case for case in function.cases}
        for function in behaviour_of(_as_compared(c, ignored) for c in behaviour.calls()).functions
    }


def _as_compared(call: RecordedCall, ignored: tuple[str, ...]) -> RecordedCall:
    output = without(call.output, ignored)
    if call.kind is Kind.REQUEST and isinstance(output, list):
        # Bodies that differed in an ignored field are now one.
        output = distinct(output)
    return call._replace(input=without(call.input, ignored), output=output)


def _compare(kind: Kind, name: str, before: _Cases, after: _Cases) -> FunctionDiff:
    shared = [key for key in before if key in after]
    function = FunctionDiff(
        name=name,
        kind=kind,
        verdict=BehaviourVerdict.INCOMPARABLE,
        shared=len(shared),
        covered_pct=100 * len(shared) / len(before) if before else None,
    )
    sides = ((Side.BEFORE, before), (Side.AFTER, after))
    torn = [(side, case) for side, cases in sides for case in cases.values() if case.outputs[1:]]
    if torn:
        return _disagreeing_with_itself(function, torn)
    if not shared:
        return function.model_copy(update={"reason": _why_nothing_is_shared(kind, before, after)})
    return _on_shared_inputs(function, [(before[key], after[key]) for key in shared])


def _disagreeing_with_itself(
    function: FunctionDiff, torn: list[tuple[Side, InputCase]]
) -> FunctionDiff:
    """Marks a function that depends on more than its input, so that no input proves anything."""
    listed = tuple(
        SelfDisagreement(
            side=side,
            input=case.input,
            outputs=_shown(function.kind, case.outputs[:MAX_LISTED_OUTPUTS]),
            outputs_left_out=len(case.outputs[MAX_LISTED_OUTPUTS:]),
        )
        for side, case in torn[:MAX_LISTED_INPUTS]
    )
    pairs = [(case.outputs[0], other) for _, case in torn for other in case.outputs[1:]]
    return function.model_copy(
        update={
            "reason": Reason.SELF_DISAGREEMENT,
            "self_disagreements": listed,
            "self_disagreements_left_out": len(torn) - len(listed),
            **_fields(pairs),
        }
    )


def _on_shared_inputs(
    function: FunctionDiff, cases: list[tuple[InputCase, InputCase]]
) -> FunctionDiff:
    differing = [
        (old.input, (old.outputs[0], new.outputs[0]))
        for old, new in cases
        if key_of(old.outputs[0]) != key_of(new.outputs[0])
    ]
    listed = []
    for given, outputs in differing[:MAX_LISTED_INPUTS]:
        before, after = _shown(function.kind, outputs)
        listed.append(Difference(input=given, before=before, after=after))
    return function.model_copy(
        update={
            "verdict": BehaviourVerdict.DEVIATES if differing else BehaviourVerdict.SAME,
            "agree_pct": 100 * (len(cases) - len(differing)) / len(cases),
            "differences": tuple(listed),
            "differences_left_out": len(differing) - len(listed),
            **_fields(outputs for _, outputs in differing),
        }
    )


def _why_nothing_is_shared(kind: Kind, before: _Cases, after: _Cases) -> Reason:
    if not (before and after):
        return Reason.ONLY_BEFORE if before else Reason.ONLY_AFTER
    if kind is Kind.CALL and _argument_counts(before).isdisjoint(_argument_counts(after)):
        return Reason.ARGUMENTS_CHANGED
    return Reason.NO_SHARED_INPUT


def _argument_counts(cases: _Cases) -> set[int]:
    inputs = (case.input for case in cases.values())
    return {len(given) if isinstance(given, list | dict) else 1 for given in inputs}


def _shown(kind: Kind, outputs: tuple[JsonValue, ...]) -> tuple[JsonValue, ...]:
    """Returns the outputs to show: bare bodies, where each iteration sent only one."""
    bare = tuple(output[0] for output in outputs if isinstance(output, list) and len(output) == 1)
    return bare if kind is Kind.REQUEST and len(bare) == len(outputs) else outputs


def _fields(pairs: Iterable[tuple[JsonValue, JsonValue]]) -> dict[str, object]:
    fields = sorted({field for pair in pairs for field in differing_fields(*pair)})
    listed = tuple(fields[:MAX_LISTED_FIELDS])
    return {"fields": listed, "fields_left_out": len(fields) - len(listed)}
