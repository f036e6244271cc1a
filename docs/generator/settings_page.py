"""The page of environment variables, from docstrings.

A variable is described by a paragraph that starts with its name in backticks and a colon. It stands
in the docstring of the module that reads it, or in the one under the setting. The default is the
second argument of the call that reads it.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from docs.generator.docstrings import assignments
from docs.generator.markdown import table

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ("lab", "web", "scheduler", "devices", "analysis")
_NAME = r"PACEGATE_[A-Z0-9_]+|DATABASE_URL|REDIS_URL"
_PARAGRAPH = re.compile(rf"^`({_NAME})`: (.+?)(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)


def page() -> Iterator[str]:
    paths = (it for package in PACKAGES for it in (CHECKOUT / package).rglob("*.py"))
    rows = (row for it in paths for row in _rows(it.read_text(encoding="utf-8")))
    yield "# Settings"
    yield "Settings are environment variables. The CI templates have [their own](../ci.md)."
    yield table(("Variable", "Default", "Meaning"), sorted(rows))


def _rows(source: str) -> Iterator[tuple[str, str, str]]:
    if not re.search(f"`({_NAME})`: ", source):
        return
    module = ast.parse(source)
    for node, text in [(module, ast.get_docstring(module) or ""), *assignments(source)]:
        for name, meaning in _PARAGRAPH.findall(text):
            yield f"`{name}`", _default(name, node), meaning


def _default(name: str, statement: ast.AST) -> str:
    for node in ast.walk(statement):
        match node:
            case ast.Call(args=[ast.Constant(read), default]) if read == name:
                value = eval(ast.unparse(default), {})  # Such as `6 * 3600`.
                return "" if value == "" else f"`{value}`"
    return ""
