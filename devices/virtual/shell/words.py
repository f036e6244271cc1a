"""Reads one word of a script: its quotes, variables and substitutions."""

import re
from abc import ABC, abstractmethod

from devices.virtual.shell.syntax import (
    Arithmetic,
    Command,
    Literal,
    Part,
    ShellSyntaxError,
    Substitution,
    Variable,
    Word,
)

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
WORD_ENDS = " \t\n;&|()<>"
ALL_ARGUMENTS: Word = (Variable("@", quoted=True),)


class WordReader(ABC):
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    @abstractmethod
    def read_parenthesised(self) -> Command:
        """Reads a script and the `)` that closes it."""

    def take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.DOTALL).match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def read_word(self, ends: str = WORD_ENDS) -> Word:
        if self.take(rf'"\$@"(?![^{re.escape(ends)}])'):
            return ALL_ARGUMENTS
        parts: list[Part] = []
        while self.at < len(self.text) and self.text[self.at] not in ends:
            if found := self.take(r"'([^']*)'|\\([^\n])"):
                parts.append(Literal(found[1] or found[2] or "", quoted=True))
            elif self.take('"'):
                parts += self._read_double_quoted()
            elif self.take(r"\$"):
                parts.append(self._read_dollar(quoted=False))
            elif found := self.take(rf"[^'\"\\$`{re.escape(ends)}]+|\\\Z"):
                parts.append(Literal(found[0], quoted=False))
            elif not self.take(r"\\\n"):
                raise self._stuck()
        return tuple(parts)

    def _read_double_quoted(self) -> list[Part]:
        parts: list[Part] = [Literal("", quoted=True)]
        while not self.take('"'):
            if found := self.take(r'\\([$`"\\])|\\\n'):
                parts.append(Literal(found[1] or "", quoted=True))
            elif self.take(r"\$"):
                parts.append(self._read_dollar(quoted=True))
            elif found := self.take(r'[^"\\$`]+|\\'):
                parts.append(Literal(found[0], quoted=True))
            else:
                raise self._stuck()
        return parts

    def _read_dollar(self, *, quoted: bool) -> Part:
        if self.take(r"\(\("):
            return Arithmetic(self._read_expression(), quoted)
        if self.take(r"\("):
            return Substitution(self.read_parenthesised(), quoted)
        if found := self.take(rf"({NAME}|[?$!#0-9])|\{{({NAME}|[?$!#0-9])\}}"):
            return Variable(found[1] or found[2], quoted)
        if found := self.take(rf"\{{({NAME})(:-|##?|%%?)"):
            operand = self.read_word(ends="}")
            if self.take(r"\}"):
                return Variable(found[1], quoted, found[2], operand)
        if found or self.take(r"[{@*-]") or (not quoted and self.take("['\"]")):
            raise ShellSyntaxError("bad substitution")
        return Literal("$", quoted)

    def _read_expression(self) -> Word:
        parts: list[Part] = []
        depth = 0
        while depth or not self.take(r"\)\)"):
            if self.take(r"\$"):
                parts.append(self._read_dollar(quoted=True))
            elif found := self.take("."):
                depth += {"(": 1, ")": -1}.get(found[0], 0)
                parts.append(Literal(found[0], quoted=True))
            else:
                raise ShellSyntaxError("syntax error: unmatched '(('")
        return tuple(parts)

    def _stuck(self) -> ShellSyntaxError:
        if self.text.startswith("`", self.at):
            return ShellSyntaxError("syntax error: unexpected '`'")
        return ShellSyntaxError("no closing quote")
