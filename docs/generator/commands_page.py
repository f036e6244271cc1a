"""The page of commands and options, from their help texts."""

from collections.abc import Iterator
from enum import Enum
from inspect import cleandoc
from typing import Any, Literal, get_args, get_origin

import typer

from docs.generator.markdown import codes, sentences, table
from lab.cli import build_app


def page() -> Iterator[str]:
    pacegate = typer.main.get_command(build_app())
    yield "# Commands"
    yield " · ".join(f"[{it}](#pacegate-{it})" for it in sorted(pacegate.commands))
    yield from _sections(pacegate, "pacegate")


def _sections(command: Any, name: str) -> Iterator[str]:
    yield f"{'###' if name.count(' ') > 1 else '##'} {name}"
    yield cleandoc(command.help or "").replace("\b\n", "")
    yield command.epilog or ""
    yield table(("Argument or option", "Default", "Meaning"), map(_row, command.params))
    for word, inner in sorted(getattr(command, "commands", {}).items()):
        yield from _sections(inner, f"{name} {word}")


def _row(parameter: Any) -> tuple[str, str, str]:
    kind = parameter.type_descriptor.annotation
    if get_origin(kind) is list:
        (kind,) = get_args(kind)
    if not parameter.opts[0].startswith("-"):
        usage = parameter.metavar or parameter.name.upper()
    else:
        value = "" if parameter.is_flag else parameter.metavar or parameter.name.upper()
        usage = sentences(" / ".join(parameter.opts + parameter.secondary_opts), value)
    choices = _choices(kind)
    meaning = sentences(parameter.help, f"One of {codes(choices)}." if choices else "")
    return f"`{usage}`", _default(parameter), meaning


def _choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [it.value for it in kind] if isinstance(kind, type) and issubclass(kind, Enum) else []


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if parameter.default is False:
        return ""
    return "" if parameter.default in (None, "", [], ()) else f"`{parameter.default}`"
