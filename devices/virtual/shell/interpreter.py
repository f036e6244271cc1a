"""Runs a parsed script inside a process of the phone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count, pairwise

from devices.virtual.shell import syntax
from devices.virtual.shell.builtins import BUILTINS, Break, Continue
from devices.virtual.shell.expansion import expand_text, expand_words
from devices.virtual.shell.redirects import redirect
from devices.virtual.shell.syntax import Command, Redirect, ShellSyntaxError
from devices.virtual.system.process import SIGINT, SIGPIPE, TURN, Exit, Process, Task, Wait, Waiting
from devices.virtual.system.streams import Pipe, decode, null

# A loop that never sleeps still takes time, or it would hold the phone's clock still for ever.
_LOOPS_PER_S = 1000


@dataclass
class Shell:
    process: Process
    variables: dict[str, str]
    status: int = 0
    exits_on_error: bool = False

    def variable(self, name: str) -> str:
        return str(self.status) if name == "?" else self.variables.get(name, "")

    def assign(self, name: str, value: str) -> None:
        self.variables[name] = value
        if name in self.process.environment:
            self.process.environment[name] = value

    def finish_with(self, command: Command) -> Task:
        """Runs the last thing that this process will do, so a program may replace the shell."""
        try:
            return (yield from self._run(command, last=True))
        except ShellSyntaxError as error:
            raise Exit(f"{self.process.argv[0]}: {error}") from None
        except (Break, Continue):
            return 0

    def capture(self, script: Command) -> Waiting[str]:
        pipe, child = Pipe(), self._fork(script)
        child.descriptors[1] = pipe
        yield Wait(lambda: not self.process.android.kernel.has_writer(pipe))
        self.status = yield from child.join()
        return decode(bytes(pipe.unread))

    def _fork(self, command: Command) -> Process:
        copy = replace(self, variables=dict(self.variables))
        copy.process = self.process.fork(lambda _: copy.finish_with(command))
        return copy.process

    def _run(self, command: Command, *, last: bool = False) -> Task:
        self.status = yield from self._start(command, last)
        if self.process.status is not None:
            yield TURN  # It has just killed itself.
        checked = isinstance(command, syntax.Simple | syntax.Pipeline | syntax.Subshell)
        if self.status and self.exits_on_error and checked:
            raise Exit(status=self.status)
        return self.status

    def _start(self, command: Command, last: bool) -> Task:
        match command:
            case syntax.Simple():
                return self._run_simple(command, last)
            case syntax.Redirected(body, redirects):
                return self._redirected(redirects, lambda: self._run(body, last=last), last)
            case syntax.Subshell(body):
                return self._run(body, last=True) if last else self._fork(body).join()
            case syntax.Pipeline(commands):
                return self._run_pipeline(commands)
            case syntax.Background(body):
                return self._run_in_background(body)
            case syntax.While() | syntax.For():
                return self._run_loop(command)
            case _:
                return self._run_branches(command)

    def _run_branches(self, command: syntax.List | syntax.AndOr | syntax.Not | syntax.If) -> Task:
        match command:
            case syntax.List(commands):
                for each in commands:
                    yield from self._run(each)
                return self.status if commands else 0
            case syntax.AndOr(left, operator, right):
                if (yield from self._succeeds(left)) == (operator == "&&"):
                    yield from self._run(right)
                return self.status
            case syntax.Not(body):
                return int((yield from self._succeeds(body)))
            case syntax.If(condition, then, otherwise):
                chosen = then if (yield from self._succeeds(condition)) else otherwise
                return (yield from self._run(chosen))

    def _succeeds(self, condition: Command) -> Waiting[bool]:
        exits_on_error, self.exits_on_error = self.exits_on_error, False
        try:
            return (yield from self._run(condition)) == 0
        finally:
            self.exits_on_error = exits_on_error

    def _run_loop(self, loop: syntax.While | syntax.For) -> Task:
        values = (yield from expand_words(self, loop.words)) if isinstance(loop, syntax.For) else []
        status = 0
        for turn in count(1):
            if isinstance(loop, syntax.For) and turn <= len(values):
                self.assign(loop.name, values[turn - 1])
            elif isinstance(loop, syntax.For) or not (yield from self._succeeds(loop.condition)):
                break
            if turn % _LOOPS_PER_S == 0:
                yield from self.process.sleep(1)
            try:
                status = yield from self._run(loop.body)
            except Continue:
                status = 0
            except Break:
                return 0
        return status

    def _run_pipeline(self, commands: tuple[Command, ...]) -> Task:
        children = [self._fork(command) for command in commands]
        for writer, reader in pairwise(children):
            writer.descriptors[1] = reader.descriptors[0] = Pipe()
        status = yield from children[-1].join()
        for writer in children[:-1]:
            self.process.android.kernel.signal(writer, SIGPIPE)
        return status

    def _run_in_background(self, command: Command) -> Task:
        child = self._fork(command)
        child.foreground = False
        child.descriptors[0] = null()
        child.ignored_signals |= {SIGINT}
        self.variables["!"] = str(child.pid)
        yield TURN
        return 0

    def _redirected(
        self, redirects: tuple[Redirect, ...], body: Callable[[], Task], for_good: bool
    ) -> Task:
        stack = self.process.descriptor_stack
        if not for_good:
            stack.append(dict(stack[-1]))
        try:
            for each in redirects:
                target = yield from expand_text(self, each.target)
                if not redirect(self.process, each.descriptor, each.operator, target):
                    return 1
            return (yield from body())
        finally:
            if not for_good:
                stack.pop()

    def _run_simple(self, command: syntax.Simple, last: bool) -> Task:
        argv = yield from expand_words(self, command.words)
        assigned = {}
        for name, word in command.assignments:
            assigned[name] = yield from expand_text(self, word)
            if not argv:
                self.assign(name, assigned[name])
        if argv[:1] == ["exec"]:
            argv, last = argv[1:], True
        parts = (part for _, word in command.assignments for part in word)
        captured = any(isinstance(part, syntax.Substitution) for part in parts)

        def body() -> Task:
            if not argv:
                return self.status if captured else 0
            if argv[0] in BUILTINS:
                status = yield from self.run_builtin(argv[0], argv[1:])
                if last:
                    raise Exit(status=status)
                return status
            if last:
                self.process.environment |= assigned
                raise Exit(status=(yield from self.process.execute(argv)))
            child = self.process.fork(lambda process: process.execute(argv))
            child.environment |= assigned
            return (yield from child.join())

        return (yield from self._redirected(command.redirects, body, last))

    def run_builtin(self, name: str, arguments: list[str]) -> Task:
        try:
            outcome = BUILTINS[name](self, arguments)
            return outcome if isinstance(outcome, int) else (yield from outcome)
        except ValueError as error:
            self.process.print_error(f"{self.process.argv[0]}: {name}: {error}")
            return 2
