"""Reads a program's options, and refuses those that it does not have."""

import getopt
from collections.abc import Callable, Iterable

from devices.virtual.system.process import Exit, Process


def read_options(
    process: Process, short: str, long: Iterable[str] = (), *, after: int = 0
) -> tuple[dict[str, str], list[str]]:
    """Takes options as getopt does. `after` is the number of sub-command words to pass over."""
    try:
        options, operands = getopt.gnu_getopt(process.arguments[after:], short, list(long))
    except getopt.GetoptError as error:
        raise Exit(f"{process.name}: Unknown option '{error.opt}'") from None
    return dict(options), operands


def number(process: Process, text: str) -> int:
    if not text.isdecimal():
        raise Exit(f"{process.name}: not integer: {text}")
    return int(text)


def unknown_command(words: list[str]) -> Exit:
    """Returns the error that a system service gives for an unknown shell command."""
    return Exit(f"Unknown command: {' '.join(words)}", 255)


def for_each_path(process: Process, names: list[str], act: Callable[[str], None]) -> int:
    """Calls `act` on each path, going on after a failure as toybox does. Returns the status."""
    if not names:
        raise Exit(f"{process.name}: Needs 1 argument")
    status = 0
    for name in names:
        try:
            act(process.path(name))
        except OSError as error:
            process.print_error(f"{process.name}: {name}: {error.strerror}")
            status = 1
    return status
