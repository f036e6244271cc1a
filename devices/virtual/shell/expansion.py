"""Turns words into arguments: substitution, then splitting into fields, then globbing."""

import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from devices.virtual.shell import syntax
from devices.virtual.shell.arithmetic import calculate
from devices.virtual.shell.syntax import Literal, Word
from devices.virtual.shell.words import ALL_ARGUMENTS
from devices.virtual.system.process import Process, Waiting

if TYPE_CHECKING:
    from devices.virtual.shell.interpreter import Shell


def expand_text(shell: "Shell", word: Word) -> Waiting[str]:
    """Expands a word into one string, as in an assignment."""
    text = ""
    for part in word:
        text += yield from _substitute(shell, part)
    return text


def expand_words(shell: "Shell", words: Iterable[Word]) -> Waiting[list[str]]:
    arguments: list[str] = []
    for word in words:
        if word == ALL_ARGUMENTS:
            arguments += (shell.variable(str(n + 1)) for n in range(int(shell.variable("#") or 0)))
            continue
        for field in (yield from _split(shell, word)):
            arguments += _glob(shell.process, field) or ["".join(it.text for it in field)]
    return arguments


def _split(shell: "Shell", word: Word) -> Waiting[list[list[Literal]]]:
    fields: list[list[Literal]] = [[]]
    for part in word:
        text = yield from _substitute(shell, part)
        if part.quoted or isinstance(part, Literal):
            fields[-1].append(Literal(text, part.quoted))
            continue
        for index, piece in enumerate(re.split(r"[ \t\n]+", text)):
            if index:
                fields.append([])
            if piece:
                fields[-1].append(Literal(piece, quoted=False))
    return [field for field in fields if field]


def _substitute(shell: "Shell", part: syntax.Part) -> Waiting[str]:
    match part:
        case Literal():
            return part.text
        case syntax.Substitution():
            return (yield from shell.capture(part.script)).rstrip("\n")
        case syntax.Arithmetic():
            expression = yield from expand_text(shell, part.expression)
            return str(calculate(expression, shell.variables))
        case syntax.Variable():
            value = shell.variable(part.name)
            if not part.operator or (part.operator == ":-" and value):
                return value
            if part.operator == ":-":
                return (yield from expand_text(shell, part.operand))
            pieces = []
            for piece in part.operand:
                pieces.append(Literal((yield from _substitute(shell, piece)), piece.quoted))
            return _trim(value, part.operator, _pattern(pieces))


def _trim(value: str, operator: str, pattern: str) -> str:
    cuts = [(value[:at], value[at:]) for at in range(len(value) + 1)]
    if operator[0] == "#":
        kept = [tail for head, tail in cuts if fnmatchcase(head, pattern)]
    else:
        kept = [head for head, tail in cuts if fnmatchcase(tail, pattern)]
    return (min if len(operator) == 2 else max)(kept, key=len, default=value)


def _pattern(pieces: list[Literal]) -> str:
    return "".join(glob.escape(it.text) if it.quoted else it.text for it in pieces)


def _glob(process: Process, field: list[Literal]) -> list[str]:
    if not any(re.search(r"[*?[]", piece.text) for piece in field if not piece.quoted):
        return []
    prefixes = [""]
    for step in _pattern(field).split("/"):
        prefixes = [f"{at}{name}/" for at in prefixes for name in _matches(process, at, step)]
    files = process.android.files
    return [it[:-1] for it in prefixes if files.peek(process.path(it[:-1]), process.uid)]


def _matches(process: Process, folder: str, pattern: str) -> list[str]:
    if not re.search(r"[*?[]", pattern):
        return [pattern]
    try:
        names = process.android.files.names(process.path(folder or "."), process.uid)
    except OSError:
        return []
    visible = (name for name in names if pattern.startswith(".") or not name.startswith("."))
    return [name for name in visible if fnmatchcase(name, pattern)]
