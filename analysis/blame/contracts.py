"""A contract: what each call path should take, by a model, budgets or a blessed build."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import Field

from analysis.blame.call_stacks.csv_file import HEADER_HINT, StackFile, in_ms, read_stacks, splitter
from analysis.blame.call_stacks.stacks import Names, Stack, renamed
from analysis.blame.timings import Timings, time_sides
from analysis.errors import BadInput
from analysis.formats.records import Number, read_record
from analysis.formats.text import decode
from analysis.formats.toml import parse_toml
from analysis.limits import MAX_SAMPLE_MAGNITUDE
from analysis.traces.identity import NO_RULES, SpanKey, TraceRules
from analysis.traces.paths import CallPaths
from analysis.traces.readers import NotATrace, iterations_of, read_traces
from analysis.traces.spans import Iteration
from analysis.values import Value, Versioned

_LOOKS_LIKE_TOML = re.compile(r"^[ \t]*(?:\[(?:budgets|names)\]|\w+[ \t]*=[ \t]*[\"'\d{])", re.M)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(\D*)")


class Budget(Value):
    path: Names
    """The end of each path that it holds for."""
    limit_ms: float
    """For one call."""


class Blessed(Value):
    """All that blame needs of a build's traces."""

    parents: tuple[int, ...]
    identities: tuple[SpanKey, ...]
    timings: dict[str, list[list[float]]]
    """By field of `Timings`."""


class Contract(Versioned):
    """Either a blessed build, or any of stacks and budgets."""

    called = "contract"

    blessed: Blessed | None = None
    stacks: tuple[Stack, ...] = ()
    budgets: tuple[Budget, ...] = ()
    warnings: tuple[str, ...] = ()


class _Terms(Versioned):
    """A contract as it is written in TOML."""

    called = "contract"

    expected: str = ""
    unit: str = "ms"
    factor: Annotated[Number, Field(gt=0, le=MAX_SAMPLE_MAGNITUDE)] = 1
    names: dict[str, Annotated[str, Field(min_length=1)]] = {}
    budgets: dict[str, object] = {}

    def code_name(self, name: str) -> str:
        return self.names.get(name, name)


def bless(iterations: Sequence[Iteration], rules: TraceRules = NO_RULES) -> Contract:
    paths = CallPaths(rules)
    [timings] = time_sides(paths, iterations)
    rows = {name: values.tolist() for name, values in zip(Timings._fields, timings, strict=True)}
    identities = tuple(paths.identities)
    return Contract(
        blessed=Blessed(parents=tuple(paths.parents), identities=identities, timings=rows)
    )


def read_contract(
    data: bytes,
    source: str,
    rules: TraceRules = NO_RULES,
    read_beside: Callable[[str], bytes] | None = None,
) -> Contract:
    """Reads a contract in any form. `read_beside`, if given, reads the CSV that its TOML names."""
    try:
        return bless(iterations_of([read_traces(data, source)]), rules)
    except NotATrace:
        text = decode(data, source)
    is_toml = source.lower().endswith(".toml")
    if is_toml or _LOOKS_LIKE_TOML.search(text):
        try:
            terms = _parse_terms(text, source)
        except BadInput:
            # A title row such as `build = 12` looks like TOML too.
            if is_toml or not (found := read_stacks(text, source)):
                raise
            return _contract(found, ())
        return _read_terms(terms, source, read_beside)
    if found := read_stacks(text, source):
        return _contract(found, ())
    raise BadInput(
        f"{source} is not a contract. Give {HEADER_HINT}, a TOML file with [budgets], "
        "or the traces of a blessed build."
    )


def _contract(found: StackFile, budgets: tuple[Budget, ...]) -> Contract:
    """Builds a contract. A stack with one row has no spread to test against, so it is a budget."""
    single = (stack for stack in found.stacks if len(stack.durations_ms) == 1)
    return Contract(
        stacks=tuple(stack for stack in found.stacks if len(stack.durations_ms) > 1),
        budgets=(*(Budget(path=s.path, limit_ms=s.durations_ms[0]) for s in single), *budgets),
        warnings=found.warnings,
    )


def _parse_terms(text: str, source: str) -> _Terms:
    document = parse_toml(text, source)
    terms = read_record(_Terms, document, source)
    if unknown := document.keys() - _Terms.model_fields.keys():
        raise BadInput(
            f"{source}: unknown key `{min(unknown)}`. "
            f"A contract's keys are {', '.join(_Terms.model_fields)}."
        )
    return terms


def _read_terms(terms: _Terms, source: str, read_beside: Callable[[str], bytes] | None) -> Contract:
    if not terms.budgets and not terms.expected:
        raise BadInput(f'{source} expects nothing. Add [budgets], or expected = "model.csv".')
    split = splitter(list(terms.budgets))
    budgets = tuple(
        Budget(
            path=tuple(map(terms.code_name, split(stack))),
            limit_ms=terms.factor * _limit_ms(amount, terms.unit, f"{source}, budget {stack!r}"),
        )
        for stack, amount in terms.budgets.items()
    )
    found = _read_expected(terms, source, read_beside) if terms.expected else StackFile([])
    stacks = [
        stack.model_copy(
            update={"durations_ms": tuple(terms.factor * ms for ms in stack.durations_ms)}
        )
        for stack in renamed(found.stacks, terms.code_name)
    ]
    return _contract(found._replace(stacks=stacks), budgets)


def _read_expected(
    terms: _Terms, source: str, read_beside: Callable[[str], bytes] | None
) -> StackFile:
    name = terms.expected
    if read_beside is None:
        raise BadInput(f"{source} names {name}, which did not come with it. Send both files.")
    found = read_stacks(decode(read_beside(name), name), name, terms.unit)
    if found is None:
        raise BadInput(f"{name}, which {source} names, has no call stacks. Give {HEADER_HINT}.")
    return found


def _limit_ms(amount: object, unit: str, where: str) -> float:
    if isinstance(amount, dict):
        raise BadInput(f"{where} is a table. Put a name that has a dot in double quotes.")
    if isinstance(amount, str) and (written := _AMOUNT.fullmatch(amount.strip())):
        return in_ms(float(written[1]), written[2] or unit, where)
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise BadInput(f'{where} is {amount!r}. Write a duration, such as 120 or "1.5 s".')
    # TOML allows an integer that no float can hold.
    bound = 2 * MAX_SAMPLE_MAGNITUDE
    return in_ms(max(-bound, min(amount, bound)), unit, where)
