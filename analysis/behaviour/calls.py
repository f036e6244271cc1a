"""What a build was seen to do: each function's inputs and outputs, without duplicates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from pydantic import JsonValue

from analysis.behaviour.documents import distinct, key_of
from analysis.values import Value, Versioned


class Kind(StrEnum):
    CALL = "call"
    REQUEST = "request"
    """A route of the mock server. Each output is the list of bodies that one iteration sent."""


class RecordedCall(NamedTuple):
    """One call of a function, with its input and output in canonical form."""

    kind: Kind
    name: str
    input: JsonValue
    output: JsonValue


class InputCase(Value):
    input: JsonValue
    outputs: tuple[JsonValue, ...]
    """More than one if the function disagrees with itself."""


class Function(Value):
    kind: Kind
    name: str
    cases: tuple[InputCase, ...]


class BehaviourLog(Versioned):
    """All that a build's functions did. Nothing is ignored yet, so any later settings can apply."""

    called = "recorded behaviour"

    functions: tuple[Function, ...] = ()

    def calls(self) -> Iterator[RecordedCall]:
        for function in self.functions:
            for case in function.cases:
                for output in case.outputs:
                    yield RecordedCall(function.kind, function.name, case.input, output)


def behaviour_of(calls: Iterable[RecordedCall]) -> BehaviourLog:
    """Groups calls by function and input, whatever their order and however often they repeat."""
    grouped: dict[tuple[Kind, str], dict[str, list[RecordedCall]]] = defaultdict(dict)
    for call in calls:
        grouped[call.kind, call.name].setdefault(key_of(call.input), []).append(call)
    functions = []
    for (kind, name), inputs in sorted(grouped.items()):
        cases = tuple(
            InputCase(input=same[0].input, outputs=tuple(distinct(call.output for call in same)))
            for same in map(inputs.__getitem__, sorted(inputs))
        )
        functions.append(Function(kind=kind, name=name, cases=cases))
    return BehaviourLog(functions=tuple(functions))


def merge(behaviours: Iterable[BehaviourLog]) -> BehaviourLog:
    """Joins what several runs of one build saw."""
    return behaviour_of(call for behaviour in behaviours for call in behaviour.calls())
