"""The parts of a parsed script."""

from dataclasses import dataclass


class ShellSyntaxError(Exception):
    pass


@dataclass(frozen=True)
class Literal:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Variable:
    name: str
    quoted: bool
    operator: str = ""  # As in ${name:-operand} and ${name##operand}.
    operand: "Word" = ()


@dataclass(frozen=True)
class Substitution:
    script: "Command"
    quoted: bool


@dataclass(frozen=True)
class Arithmetic:
    expression: "Word"
    quoted: bool


Part = Literal | Variable | Substitution | Arithmetic
Word = tuple[Part, ...]


@dataclass(frozen=True)
class Redirect:
    descriptor: int
    operator: str
    target: Word


@dataclass(frozen=True)
class Simple:
    assignments: tuple[tuple[str, Word], ...]
    words: tuple[Word, ...]
    redirects: tuple[Redirect, ...]


@dataclass(frozen=True)
class Redirected:
    body: "Command"
    redirects: tuple[Redirect, ...]


@dataclass(frozen=True)
class List:
    commands: tuple["Command", ...]


@dataclass(frozen=True)
class Pipeline:
    commands: tuple["Command", ...]


@dataclass(frozen=True)
class AndOr:
    left: "Command"
    operator: str
    right: "Command"


@dataclass(frozen=True)
class Not:
    body: "Command"


@dataclass(frozen=True)
class Background:
    body: "Command"


@dataclass(frozen=True)
class Subshell:
    body: "Command"


@dataclass(frozen=True)
class If:
    condition: "Command"
    then: "Command"
    otherwise: "Command"


@dataclass(frozen=True)
class While:
    condition: "Command"
    body: "Command"


@dataclass(frozen=True)
class For:
    name: str
    words: tuple[Word, ...]
    body: "Command"


Command = (
    Simple | Redirected | List | Pipeline | AndOr | Not | Background | Subshell | If | While | For
)
