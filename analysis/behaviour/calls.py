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


class Call(NamedTuple):
    """One call of a function, with its input and output in canonical form."""

    kind: Kind
    name: str
    input: JsonValue
    output: JsonValue


class Case(Value):
    input: JsonValue
    outputs: tuple[JsonValue, ...]
    """More than one if the function disagrees with itself."""


class Function(Value):
    kind: Kind
    name: str
    cases: tuple[Case, ...]


class Behaviour(Versioned):
    """All that a build's functions did. Nothing is ignored yet, so any later settings can apply."""

    called = "recorded behaviour"

    functions: tuple[Function, ...] = ()

    def calls(self) -> Iterator[Call]:
        for function in self.functions:
            for case in function.cases:
                for output in case.outputs:
                    yield Call(function.kind, function.name, case.input, output)


def behaviour_of(calls: Iterable[Call]) -> Behaviour:
    """Groups calls by function and input, whatever their order and however often they repeat."""
    grouped: dict[tuple[Kind, str], dict[str, list[Call]]] = defaultdict(lambda: defaultdict(list))
    for call in calls:
        grouped[call.kind, call.name][key_of(call.input)].append(call)
    functions = (
        Function(kind=kind, name=name, cases=tuple(_case(inputs[key]) for key in sorted(inputs)))
        for (kind, name), inputs in sorted(grouped.items())
    )
    return Behaviour(functions=tuple(functions))


def merge(behaviours: Iterable[Behaviour]) -> Behaviour:
    """Joins what several runs of one build saw."""
    return behaviour_of(call for behaviour in behaviours for call in behaviour.calls())


def _case(calls: list[Call]) -> Case:
    return Case(input=calls[0].input, outputs=tuple(distinct(call.output for call in calls)))
