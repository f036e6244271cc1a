"""Reads `pacegate.toml`, and says what is wrong with one in its author's terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from rapidfuzz import fuzz, process

from analysis.errors import BadInput
from analysis.formats.text import decode, read_bytes
from analysis.formats.toml import parse_toml
from devices.mock.bundle import with_stubs
from devices.suite.schema import FLOWS_KEY, Suite, Table

DEFAULT_SUITE = Path("pacegate.toml")
_LIKELY_TYPO_SCORE = 70


def read_suite(path: Path, warn: Callable[[str], None] | None = None) -> Suite:
    return parse_suite(read_bytes(path), str(path), warn)


def parse_suite(data: bytes, source: str, warn: Callable[[str], None] | None = None) -> Suite:
    text = decode(data, source)
    if warn and not text.strip():
        warn(f"{source} is empty, so every setting has its default.")
    document = parse_toml(text, source, "`pacegate init APK` writes one to start from.")
    _refuse_flows_key(document, source)
    try:
        suite = Suite.model_validate(document)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem) for problem in error.errors())
        raise BadInput(f"{source}: " + " ".join(problems)) from None
    if suite.mocks and suite.mocks.stubs:
        with_stubs(None, suite.mocks.stubs, source)
    return suite


def _refuse_flows_key(document: Mapping[str, object], source: str) -> None:
    scenarios = document.get("scenarios")
    tables = document, *(scenarios.values() if isinstance(scenarios, dict) else ())
    if any(isinstance(table, dict) and FLOWS_KEY in table for table in tables):
        raise BadInput(
            f"{source}: unknown key `{FLOWS_KEY}`. Give each flow a scenario, with "
            'journey = "FLOW.yaml".'
        )


def _explain(problem: ErrorDetails) -> str:
    location = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        return _explain_unknown_key(location[:-1], location[-1])
    if location[0] == "scenarios" and len(location) == 1:
        return "Give each scenario a table of its own, such as [scenarios.open_chat]."
    if {"arguments", "env"} & set(location[:-2]) and location[-1] != "[key]":
        # Each type that an argument may have reports the same mistake.
        return f"{'.'.join(location[:-1])} must be a string, a number, true or false."
    key = ".".join(part for part in location if part != "[key]")
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if problem["type"] == "value_error":
        return f"[{key}]: {reason}."
    if problem["type"] == "missing":
        return f"{key} is missing."
    if problem["type"] == "tuple_type":
        return f"{key} should be a list, written between [ and ]."
    if problem["type"] == "model_type" and location[-1].isdecimal() and "rewrite" in location:
        return f"Write each rule as a table of its own, under [[{'.'.join(location[:-1])}]]."
    # The last line would quote a value under `env`, which may be secret.
    if problem["type"] == "model_type" or (problem["type"], location[-1]) == ("dict_type", "env"):
        return f"{key} should be a table, written as [{key}]."
    return f"{key} is {problem['input']!r}, but {reason[0].lower()}{reason[1:]}."


def _explain_unknown_key(table_path: Sequence[str], key: str) -> str:
    known = sorted(_table_at(table_path).model_fields.keys() - {FLOWS_KEY})
    where = f" in [{'.'.join(table_path)}]" if table_path else ""
    nearest = process.extractOne(
        key.lower(), known, scorer=fuzz.ratio, score_cutoff=_LIKELY_TYPO_SCORE
    )
    fix = f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are {', '.join(known)}."
    return f"unknown key `{key}`{where}. {fix}"


def _table_at(path: Sequence[str]) -> type[Table]:
    table: type[Table] = Suite
    parts = iter(path)
    for part in parts:
        field = table.model_fields[part]
        table = next(_tables_in(field.annotation))
        if isinstance(field.default, dict | tuple):
            next(parts)  # The name that the author chose, or the place in a list.
    return table


def _tables_in(annotation: object) -> Iterator[type[Table]]:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables_in(argument)
