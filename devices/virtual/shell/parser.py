"""Parses a script. Whatever lies outside the subset is a syntax error, never a guess."""

from functools import lru_cache

from devices.virtual.shell import syntax
from devices.virtual.shell.syntax import Command, Redirect, ShellSyntaxError, Word
from devices.virtual.shell.words import NAME, WordReader

_AT_WORD_END = r"(?=[ \t\n;&|()<>]|\Z)"
_CLOSERS = rf"\Z|\)|(?:then|elif|else|fi|do|done|\}}){_AT_WORD_END}"


@lru_cache(maxsize=1024)
def parse(script: str) -> Command:
    parser = _ShellParser(script)
    command = parser.read_series()
    if parser.at < len(script):
        raise parser.unexpected()
    return command


class _ShellParser(WordReader):
    def read_series(self) -> Command:
        commands: list[Command] = []
        while not self._skip_lines().take(f"(?={_CLOSERS})"):
            command = self._read_and_or()
            if self._operator("&"):
                command = syntax.Background(command)
            elif not self._operator(rf";|\n|(?={_CLOSERS})"):
                raise self.unexpected()
            commands.append(command)
        return commands[0] if len(commands) == 1 else syntax.List(tuple(commands))

    def read_parenthesised(self) -> Command:
        body = self.read_series()
        if not self._operator(r"\)"):
            raise self.unexpected()
        return body

    def unexpected(self) -> ShellSyntaxError:
        token = next(iter(self.text[self.at :].split()), "EOF")
        return ShellSyntaxError(f"syntax error: unexpected '{token}'")

    def _skip_blanks(self) -> "_ShellParser":
        self.take(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
        return self

    def _skip_lines(self) -> "_ShellParser":
        while self._skip_blanks().take(r"\n"):
            pass
        return self

    def _operator(self, pattern: str) -> bool:
        return self._skip_blanks().take(pattern) is not None

    def _keyword(self, pattern: str) -> bool:
        return self._operator(pattern + _AT_WORD_END)

    def _read_until(self, keyword: str) -> Command:
        body = self.read_series()
        if not self._keyword(keyword):
            raise self.unexpected()
        return body

    def _read_and_or(self) -> Command:
        command = self._read_pipeline()
        while found := self._skip_blanks().take(r"&&|\|\|"):
            command = syntax.AndOr(command, found[0], self._skip_lines()._read_pipeline())
        return command

    def _read_pipeline(self) -> Command:
        if self._keyword("!"):
            return syntax.Not(self._read_pipeline())
        commands = [self._read_command()]
        while self._operator(r"\|(?!\|)"):
            commands.append(self._skip_lines()._read_command())
        return commands[0] if len(commands) == 1 else syntax.Pipeline(tuple(commands))

    def _read_command(self) -> Command:
        body = self._read_compound()
        if body is None:
            return self._read_simple()
        redirects = tuple(iter(self._read_redirect, None))
        return syntax.Redirected(body, redirects) if redirects else body

    def _read_compound(self) -> Command | None:
        if self._operator(r"\("):
            return syntax.Subshell(self.read_parenthesised())
        if self._keyword(r"\{"):
            return self._read_until(r"\}")
        if self._keyword("if"):
            return self._read_if()
        if self._keyword("while"):
            return syntax.While(self._read_until("do"), self._read_until("done"))
        if self._keyword("until"):
            return syntax.While(syntax.Not(self._read_until("do")), self._read_until("done"))
        if self._keyword("for"):
            return self._read_for()
        return None

    def _read_if(self) -> Command:
        condition, then = self._read_until("then"), self.read_series()
        if self._keyword("elif"):
            return syntax.If(condition, then, self._read_if())
        if self._keyword("else"):
            return syntax.If(condition, then, self._read_until("fi"))
        if self._keyword("fi"):
            return syntax.If(condition, then, syntax.List(()))
        raise self.unexpected()

    def _read_for(self) -> Command:
        name = self._skip_blanks().take(NAME)
        if not name or not self._keyword("in"):
            raise self.unexpected()
        words = tuple(iter(lambda: self._skip_blanks().read_word(), ()))
        if not self._operator(r";|\n") or not self._skip_lines()._keyword("do"):
            raise self.unexpected()
        return syntax.For(name[0], words, self._read_until("done"))

    def _read_simple(self) -> Command:
        assignments: list[tuple[str, Word]] = []
        words: list[Word] = []
        redirects: list[Redirect] = []
        while True:
            if redirect := self._read_redirect():
                redirects.append(redirect)
            elif not words and (found := self.take(f"({NAME})=")):
                assignments.append((found[1], self.read_word()))
            elif word := self.read_word():
                words.append(word)
            elif assignments or words or redirects:
                return syntax.Simple(tuple(assignments), tuple(words), tuple(redirects))
            else:
                raise self.unexpected()

    def _read_redirect(self) -> Redirect | None:
        found = self._skip_blanks().take(r"([0-9]?)(>>|>&|>|<)")
        if not found:
            return None
        target = self._skip_blanks().read_word()
        if not target:
            raise self.unexpected()
        return Redirect(int(found[1] or found[2] != "<"), found[2], target)
