"""How every verb talks: results on stdout; progress and errors on stderr."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

# Without markup and emoji, a scenario named "[red]" or ":x:" stays text.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


class ExitCode(IntEnum):
    NOTHING_WORSE = 0
    SOMETHING_WORSE = 1
    BAD_INPUT = 2
    NO_VERDICT = 3


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def print_note(message: str) -> None:
    stderr.print(message, soft_wrap=True)


def print_warning(message: str) -> None:
    stderr.print(Text.assemble(("warning: ", "bold yellow"), message), soft_wrap=True)


def print_error(message: str) -> None:
    stderr.print(Text.assemble(("error: ", "bold red"), message), soft_wrap=True)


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
        yield lambda step, done_pct: bar.update(task, description=step, completed=done_pct)
