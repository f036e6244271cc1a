"""What commands do with the terminal: results on stdout, progress on stderr, and Ctrl-C."""

import io
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import IO, Annotated, Any, Literal, cast

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from analysis.redaction import without_url_passwords

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

# Azure obeys ##vso[ and GitHub ##[ anywhere in a line, and GitHub :: at its start.
_PIPELINE_COMMAND = re.compile(r"##(?=(?:vso)?\[)|^[^\S\n]*(?=::)", re.MULTILINE | re.IGNORECASE)


class _Stream:
    """A standard stream on which no text is a command to a CI system: a backslash breaks it."""

    def __init__(self, name: Literal["stdout", "stderr"]) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(self._current(), attribute)

    def write(self, text: str) -> int:
        return self._current().write(_PIPELINE_COMMAND.sub(r"\g<0>\\", text))

    def _current(self) -> IO[str]:
        stream = getattr(sys, self._name) or io.StringIO()
        # While a progress bar shows, rich puts a proxy there that leads back to the console.
        return cast(IO[str], getattr(stream, "rich_proxied_file", stream))


class _WithoutPasswords:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def __getattr__(self, attribute: str) -> object:
        return getattr(self._stream, attribute)

    def write(self, text: str) -> int:
        return self._stream.write(without_url_passwords(text))


def hide_passwords_on_stderr() -> None:
    """Masks URL passwords in all of stderr, including tracebacks, logs and usage errors."""
    if sys.stderr:
        sys.stderr = cast(Any, _WithoutPasswords(sys.stderr))


class _Console(Console):
    """A console that prints markup, emoji codes and escape sequences as plain text."""

    def __init__(self, name: Literal["stdout", "stderr"]) -> None:
        super().__init__(
            file=cast(IO[str], _Stream(name)), markup=False, emoji=False, highlight=False
        )

    def render_str(self, text: str, **options: Any) -> Text:
        from analysis.reports.wording import printable  # Slow to import, and --help needs none.

        return super().render_str(printable(without_url_passwords(text)), **options)


stdout = _Console("stdout")
stderr = _Console("stderr")


class ExitCode(IntEnum):
    NOTHING_WORSE = 0
    SOMETHING_WORSE = 1
    BAD_INPUT = 2
    NO_VERDICT = 3


def print_json(document: object) -> None:
    text = json.dumps(document, indent=2, allow_nan=False)
    typer.echo(re.sub(r"#(?=#)", r"\\u0023", text))  # The same string, and no pipeline's command.


def print_note(message: str) -> None:
    stderr.print(message, soft_wrap=True)


def print_warning(message: str) -> None:
    stderr.print(Text("warning:", "bold yellow"), message, soft_wrap=True)


def print_error(message: str) -> None:
    stderr.print(Text("error:", "bold red"), message, soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int], None]]:
    """Yields `show(step, done_pct)`. A log, which cannot redraw, gets a line for each new step."""
    if not stderr.is_terminal:
        last_step = ""

        def log(step: str, done_pct: int) -> None:
            nonlocal last_step
            if step != last_step:
                print_note(f"{done_pct:3d}% {step}")
            last_step = step

        yield log
        return
    step_column = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), step_column
    with Progress(*columns, console=stderr, transient=True) as bar:
        task = bar.add_task("", total=100)
        yield lambda step, done_pct: bar.update(
            task, description=stderr.render_str(step).plain, completed=done_pct
        )


@contextmanager
def on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Makes SIGINT, SIGTERM and SIGHUP call `stop`, so that none can cut a restore short."""

    def handle(*_: object) -> None:
        stop()
        with suppress(OSError):  # After a hang-up there is no terminal to write to.
            os.write(sys.stderr.fileno(), b"\nStopping, once every phone has been restored.\n")

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup the hang-up is ignored, and should stay so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
