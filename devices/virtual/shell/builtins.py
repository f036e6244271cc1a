"""The commands that the shell runs itself."""

import posixpath
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from devices.virtual.programs.processes import send_signals
from devices.virtual.programs.text import unescape
from devices.virtual.shell.conditions import holds
from devices.virtual.system.files import Directory
from devices.virtual.system.process import Exit, Task
from devices.virtual.system.streams import decode

if TYPE_CHECKING:
    from devices.virtual.shell.interpreter import Shell


class Break(Exception):
    pass


class Continue(Exception):
    pass


def _break(shell: "Shell", arguments: list[str]) -> int:
    raise Break


def _continue(shell: "Shell", arguments: list[str]) -> int:
    raise Continue


def _exit(shell: "Shell", arguments: list[str]) -> int:
    raise Exit(status=int(arguments[0]) % 256 if arguments else shell.status)


def _echo(shell: "Shell", arguments: list[str]) -> int:
    flags = ""
    while arguments and re.fullmatch("-[neE]+", arguments[0]):
        flags, arguments = flags + arguments[0], arguments[1:]
    text = " ".join(arguments) + ("" if "n" in flags else "\n")
    try:
        # Unlike bash, mksh reads backslash escapes unless it is told not to.
        shell.process.write(text if "E" in flags else unescape(text))
    except OSError:
        return 1  # mksh says nothing when a write is refused.
    return 0


def _test(shell: "Shell", arguments: list[str]) -> int:
    return 0 if holds(arguments, shell.process) else 1


def _bracket(shell: "Shell", arguments: list[str]) -> int:
    if arguments[-1:] != ["]"]:
        raise ValueError("missing ]")
    return _test(shell, arguments[:-1])


def _export(shell: "Shell", arguments: list[str]) -> int:
    for argument in arguments:
        name, has_value, value = argument.partition("=")
        value = value if has_value else shell.variable(name)
        shell.variables[name] = shell.process.environment[name] = value
    return 0


def _read(shell: "Shell", arguments: list[str]) -> Task:
    names = [name for name in arguments if name != "-r"] or ["REPLY"]
    stdin = yield from shell.process.read(lambda unread: b"\n" in unread)
    line = decode(stdin.take(stdin.unread.find(b"\n") + 1 or len(stdin.unread)))
    text = line if "-r" in arguments else re.sub(r"\\(.)", r"\1", line)
    values = text.strip().split(maxsplit=len(names) - 1)
    for name, value in zip(names, values + [""] * len(names), strict=False):
        shell.assign(name, value)
    return 0 if line.endswith("\n") else 1


def _cd(shell: "Shell", arguments: list[str]) -> int:
    process = shell.process
    path = process.path(arguments[0] if arguments else shell.variable("HOME"))
    if not isinstance(process.android.files.peek(path, process.uid), Directory):
        raise ValueError(f"{path}: No such file or directory")
    process.folder = posixpath.normpath(path)
    return 0


def _set(shell: "Shell", arguments: list[str]) -> int:
    if arguments not in (["-e"], ["+e"]):
        raise ValueError(f"{' '.join(arguments)}: unknown option")
    shell.exits_on_error = arguments == ["-e"]
    return 0


# A builtin raises ValueError for arguments that it cannot use.
BUILTINS: dict[str, Callable[["Shell", list[str]], int | Task]] = {
    ":": lambda shell, arguments: 0,
    "[": _bracket,
    "break": _break,
    "cd": _cd,
    "continue": _continue,
    "echo": _echo,
    "exit": _exit,
    "export": _export,
    "false": lambda shell, arguments: 1,
    "kill": lambda shell, arguments: send_signals(shell.process, arguments),
    "read": _read,
    "set": _set,
    "test": _test,
    "true": lambda shell, arguments: 0,
}
