"""Parses a template or a script file, and refuses all JavaScript that is not evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import Literal

from analysis.limits import MAX_FLOW_SCRIPT_FILE_TOKENS, MAX_FLOW_SCRIPT_TOKENS
from devices.journeys.documents import Unreadable
from devices.journeys.scripts.values import FUNCTIONS, METHODS, UNARY, UNDEFINED, Absent, JsValue

# Maestro's own pattern: a script runs to the last brace before the next dollar sign.
_SCRIPT = re.compile(r"(\\?)\$\{([^$]*)}")
_NAME = re.compile(r"[A-Za-z_]\w*")
_PATH = re.compile(r"[\w. ]+")
_TOKEN = re.compile(
    r"""\d+\.?\d*(?:[eE][+-]?\d+)?|\.\d+|[A-Za-z_]\w*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|"""
    r"//[^\n]*|/\*.*?(?:\*/|\Z)|`[^`\\]*`|[=!]==?|=>|[<>+*-]=|&&|\|\||\?\?|\?\.(?!\d)|\+\+|--|\S",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_LEVELS = ("|| ??", "&&", "== != === !==", "< <= > >=", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_CONSTANTS = {"true": True, "false": False, "null": Absent.NULL, "undefined": UNDEFINED}
_NAMESPACES = ("Math", "Date", "console", "JSON", "Object", "Array", "http", "faker", "java")
_KEYWORDS = ("function", "if", "for", "while", "new", "return", "this", "await", "throw", "try")
_DECLARATIONS = ("var", "let", "const")
_INTERPOLATION = re.compile(r"\$\{([^{}]*)}")
_MOST_LEVELS = 130
_IMPURE = ("Math.random", "Date.now")
_ONE = 1.0

Kind = Literal[
    "constant", "name", "member", "function", "method", "unary", "binary", "choice", "assign",
    "list", "object", "sequence", "throw",
]  # fmt: skip


@dataclass(frozen=True)
class Expression:
    kind: Kind
    value: JsValue = None
    """The constant, the name of the variable, function or operator, or a `throw`'s line."""
    parts: tuple["Expression", ...] = ()
    levels: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", 1 + max((it.levels for it in self.parts), default=0))
        if self.levels > _MOST_LEVELS:
            raise _refusal("deep nesting")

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


@dataclass(frozen=True)
class ScriptFile:
    body: Expression
    declared: frozenset[str]
    """Its own variables, which end with it."""
    tokens: tuple[str, ...]


@lru_cache(maxsize=64)
def parse_script_file(text: str) -> ScriptFile:
    """Raises Unreadable with the line in the script."""
    parser = _ScriptParser(text, MAX_FLOW_SCRIPT_FILE_TOKENS)
    try:
        return ScriptFile(parser.script(), frozenset(parser.declared), parser.all_tokens)
    except Unreadable as error:
        raise Unreadable(error.reason, parser.line) from None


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


def _interpolated(text: str) -> Expression:
    """Returns what stands between backticks, as a sum of texts."""
    total, pieces = Expression("constant", ""), _INTERPOLATION.split(text)
    for at, piece in enumerate(pieces):
        if "${" in piece or "}" in piece or not (at % 2 == 0 or _PATH.fullmatch(piece)):
            raise _refusal("more than variables between backticks")
        part = _ScriptParser(piece).script() if at % 2 else Expression("constant", piece)
        total = Expression("binary", "+", (total, part))
    return total


_NOTHING = Expression("constant", UNDEFINED)


class _ScriptParser:
    def __init__(self, script: str, most_tokens: int = MAX_FLOW_SCRIPT_TOKENS) -> None:
        code = (it for it in _TOKEN.finditer(script) if not it[0].startswith(("//", "/*")))
        found = list(islice(code, most_tokens + 1))
        if len(found) > most_tokens:
            raise _refusal(f"a script of over {most_tokens:,} words and signs")
        starts = [0, *(it.start() for it in found)]
        breaks = (script.count("\n", *pair) for pair in pairwise(starts))
        self._lines = list(accumulate(breaks, initial=1))
        self.all_tokens = tuple(it[0] for it in found)
        self._tokens = list(reversed(self.all_tokens))
        self.declared: set[str] = set()

    @property
    def line(self) -> int:
        """That of the last token taken."""
        return self._lines[len(self.all_tokens) - len(self._tokens)]

    def script(self) -> Expression:
        try:
            return self._statements("")
        except RecursionError:
            raise _refusal("deep nesting") from None

    def _statements(self, closer: str) -> Expression:
        statements = [_NOTHING]
        while self._peek() != closer:
            if not self._take(";"):
                statements.append(self._statement())
        self._take("}")
        return Expression("sequence", parts=tuple(statements))

    def _statement(self) -> Expression:
        if self._take("if"):
            self._expect("(")
            test = self._expression()
            self._expect(")")
            first = self._branch()
            second = self._branch() if self._take("else") else _NOTHING
            return Expression("choice", parts=(test, first, second))
        if self._take("throw"):
            statement = Expression("throw", self.line)
            self._take("new")
            self._take("Error")
            self._expression()  # Its text is never shown, as it may hold a secret.
        else:
            if keyword := self._take(*_DECLARATIONS):
                if keyword != "var" and self._peek() in self.declared:
                    raise _refusal("two variables of one name")
                self.declared.add(self._peek())
            statement = self._expression()
        if self._peek() == ";" or not (self._peek() == "}" or self._is_at_line_end()):
            self._expect(";")
        return statement

    def _branch(self) -> Expression:
        return self._statements("}") if self._take("{") else self._statement()

    def _is_at_line_end(self) -> bool:
        return not self._tokens or self._lines[-len(self._tokens)] > self.line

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
        if not self._is_at_line_end() and (sign := self._take("++", "--")):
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
        if token[0] == "`" and "${" in token:
            return _interpolated(token[1:-1])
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
