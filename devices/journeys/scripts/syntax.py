"""Parses the expressions in a template, and refuses all JavaScript that is not evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from analysis.limits import MAX_FLOW_SCRIPT_TOKENS
from devices.journeys.documents import Unreadable
from devices.journeys.scripts.values import FUNCTIONS, METHODS, UNARY, UNDEFINED, Absent, JsValue

# Maestro's own pattern: a script runs to the last brace before the next dollar sign.
_SCRIPT = re.compile(r"(\\?)\$\{([^$]*)}")
_NAME = re.compile(r"[A-Za-z_]\w*")
_TOKEN = re.compile(
    r"""\d+\.?\d*(?:[eE][+-]?\d+)?|\.\d+|[A-Za-z_]\w*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|"""
    r"`[^`\\]*`|[=!]==?|=>|[<>+*-]=|&&|\|\||\?\?|\?\.(?!\d)|\+\+|--|\S",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_LEVELS = ("|| ??", "&&", "== != === !==", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_CONSTANTS = {"true": True, "false": False, "null": Absent.NULL, "undefined": UNDEFINED}
_NAMESPACES = ("Math", "Date", "console", "JSON", "Object", "Array", "http", "faker", "java")
_KEYWORDS = ("function", "if", "for", "while", "new", "return", "this", "await", "throw", "try")
_IMPURE = ("Math.random", "Date.now")
_ONE = 1.0

Kind = Literal[
    "constant", "name", "member", "function", "method", "unary", "binary", "choice", "assign",
    "list", "object", "sequence",
]  # fmt: skip


@dataclass(frozen=True)
class Expression:
    kind: Kind
    value: JsValue = None
    """The constant, or the name of the variable, function or operator."""
    parts: tuple["Expression", ...] = ()

    def needed(self) -> Iterator[str]:
        """Yields the variables that it uses without testing them or giving a default."""
        if self.kind == "name":
            yield self.value
        tests = self.kind == "choice" or self.value in ("!", "typeof", "console.log")
        if not tests and not (self.kind == "binary" and _PRECEDENCE[self.value] < 3):
            for part in self.parts[self.kind == "assign" :]:
                yield from part.needed()

    def assigned(self) -> Iterator[str]:
        if self.kind == "assign" and self.parts[0].kind == "name":
            yield self.parts[0].value
        for part in self.parts:
            yield from part.assigned()


@lru_cache(maxsize=1024)
def parse_template(template: str) -> tuple[str | Expression, ...]:
    """Returns its literal texts and its scripts, in order."""
    parts: list[str | Expression] = []
    end = 0
    for found in _SCRIPT.finditer(template):
        parts.append(template[end : found.start()])
        if found[1]:
            parts.append(found[0][1:])
        elif found[2].strip():
            parts.append(_ScriptParser(found[2]).script())
        end = found.end()
    return tuple(part for part in (*parts, template[end:]) if part)


def sole_variable(template: str) -> str | None:
    """Returns NAME for `${NAME}`."""
    found = re.fullmatch(rf"\$\{{\s*({_NAME.pattern})\s*}}", template)
    return found[1] if found else None


def _refusal(what: str) -> Unreadable:
    return Unreadable(f"needs JavaScript ({what}), and none runs on the host.")


def _unescaped(found: re.Match[str]) -> str:
    if len(escape := found[1]) > 1:
        return chr(int(escape[1:], 16))
    return {"n": "\n", "t": "\t", "r": "\r"}.get(escape, escape)


class _ScriptParser:
    def __init__(self, script: str) -> None:
        self._tokens: list[str] = []
        for token in _TOKEN.finditer(script):
            if len(self._tokens) == MAX_FLOW_SCRIPT_TOKENS:
                raise _refusal(f"a script of over {MAX_FLOW_SCRIPT_TOKENS} words and signs")
            self._tokens.insert(0, token[0])

    def script(self) -> Expression:
        statements = []
        try:
            while self._tokens:
                self._take("var", "let", "const")
                statements.append(self._expression())
                if self._tokens:
                    self._expect(";")
        except RecursionError:
            raise _refusal("deep nesting") from None
        return Expression("sequence", parts=tuple(statements))

    def _peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _next(self) -> str:
        if not self._tokens:
            raise _refusal("an unfinished expression")
        return self._tokens.pop()

    def _take(self, *tokens: str) -> str:
        return self._next() if self._peek() in tokens else ""

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise _refusal("syntax beyond simple expressions")

    def _expression(self) -> Expression:
        left = self._binary(0)
        if self._take("?"):
            first = self._expression()
            self._expect(":")
            return Expression("choice", parts=(left, first, self._expression()))
        if sign := self._take("=", "+=", "-=", "*="):
            value = self._expression()
            value = value if sign == "=" else Expression("binary", sign[0], (left, value))
            return self._assignment(left, value)
        return left

    def _assignment(self, target: Expression, value: Expression) -> Expression:
        if target.kind not in ("name", "member"):
            raise _refusal("an assignment to a value")
        return Expression("assign", parts=(target, value))

    def _incremented(self, target: Expression, sign: str) -> Expression:
        number = Expression("unary", "+", (target,))
        value = Expression("binary", sign[0], (number, Expression("constant", _ONE)))
        return self._assignment(target, value)

    def _binary(self, lowest: int) -> Expression:
        left = self._unary()
        while (level := _PRECEDENCE.get(self._peek(), -1)) >= lowest:
            left = Expression("binary", self._next(), (left, self._binary(level + 1)))
        return left

    def _unary(self) -> Expression:
        if sign := self._take(*UNARY):
            return Expression("unary", sign, (self._unary(),))
        if sign := self._take("++", "--"):
            return self._incremented(self._unary(), sign)
        value = self._accessed(self._primary())
        if sign := self._take("++", "--"):
            parts = self._incremented(value, sign), Expression("constant", _ONE)
            return Expression("binary", "-" if sign == "++" else "+", parts)
        return value

    def _accessed(self, value: Expression) -> Expression:
        while sign := self._take(".", "?.", "["):
            if sign == "[":
                value = Expression("member", sign, (value, self._expression()))
                self._expect("]")
            elif not _NAME.fullmatch(name := self._next()):
                raise _refusal("syntax beyond simple expressions")
            elif not self._take("("):
                value = Expression("member", sign, (value, Expression("constant", name)))
            elif name in METHODS:
                value = Expression("method", name, (value, *self._until(")")))
            else:
                raise _refusal(f"`{name}()`")
        return value

    def _until(self, closer: str) -> Iterator[Expression]:
        while not self._take(closer):
            if closer == "}":
                key = self._next()
                yield Expression("constant", key.strip("'\""))
                self._expect(":")
            yield self._expression()
            if self._peek() != closer:
                self._expect(",")

    def _primary(self) -> Expression:
        token = self._next()
        if token == "(":
            inner = self._expression()
            self._expect(")")
            return inner
        if token == "[":
            return Expression("list", parts=tuple(self._until("]")))
        if token == "{":
            return Expression("object", parts=tuple(self._until("}")))
        if len(token) > 1 and token[0] in "'\"`":
            units = _ESCAPE.sub(_unescaped, token[1:-1]).encode("utf-16", "surrogatepass")
            return Expression("constant", units.decode("utf-16", "replace"))
        if re.match(r"\.?\d", token):
            return Expression("constant", float(token))
        if not _NAME.fullmatch(token):
            raise _refusal("syntax beyond simple expressions")
        return self._named(token)

    def _named(self, name: str) -> Expression:
        if name in _CONSTANTS:
            return Expression("constant", _CONSTANTS[name])
        if name == "new" and "".join(reversed(self._tokens[-7:])) == "Date().getTime()":
            del self._tokens[-7:]
            return Expression("function", "Date.now")
        if name in _NAMESPACES and self._take("."):
            name += "." + "".join(_NAME.findall(self._next())[:1])
        if name in FUNCTIONS or name in _IMPURE:
            self._expect("(")
            return Expression("function", name, tuple(self._until(")")))
        if name in _KEYWORDS or name.partition(".")[0] in _NAMESPACES or self._peek() == "(":
            raise _refusal(f"`{name}`")
        return Expression("name", name)
