"""The page of limits, from the `MAX_` constants and their docstrings."""

import ast
import inspect
from collections.abc import Iterator
from types import ModuleType

from analysis import limits
from devices.mock import server
from docs.generator.docstrings import assignments
from docs.generator.markdown import table

_HEADINGS = ("Name", "Limit", "Applies to")
_SIZES = {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10}


def page() -> Iterator[str]:
    yield "# Limits"
    yield inspect.getdoc(limits) or ""
    yield table(_HEADINGS, _rows(limits))
    yield "## The mock server"
    yield table(_HEADINGS, _rows(server))


def _rows(module: ModuleType) -> Iterator[tuple[str, str, str]]:
    for statement, text in assignments(inspect.getsource(module)):
        if (name := ast.unparse(statement.targets[0])).startswith("MAX_"):
            yield f"`{name}`", _amount(name, getattr(module, name)), text


def _amount(name: str, value: float) -> str:
    for unit, size in _SIZES.items():
        if name.endswith(("_BYTES", "_CHARS")) and value % size == 0:
            return f"{value // size} {unit}"
    return f"{value:,}" + {"S": " s", "MS": " ms"}.get(name.rpartition("_")[2], "")
