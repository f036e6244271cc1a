"""Reads the docstrings that stand under assignments, which Python does not keep."""

import ast
from collections.abc import Iterator
from inspect import cleandoc
from itertools import pairwise


def assignments(source: str) -> Iterator[tuple[ast.Assign, str]]:
    """Yields each top-level assignment with its docstring, which is empty if it has none."""
    for statement, following in pairwise([*ast.parse(source).body, None]):
        if isinstance(statement, ast.Assign):
            match following:
                case ast.Expr(ast.Constant(str(text))):
                    yield statement, cleandoc(text)
                case _:
                    yield statement, ""
