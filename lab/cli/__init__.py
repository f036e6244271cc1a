"""The `pacegate` command: gathers the subcommands, and turns bad input into exit code 2."""

import atexit
import gc
import importlib
import io
import pkgutil
import signal
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from analysis.errors import BadInput
from lab import commands
from lab.cli.terminal import ExitCode, hide_passwords_on_stderr, print_error
from scheduler.storage import StorageUnavailable


class _CommandGroup(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, words = super().resolve_command(ctx, args)
        _refuse_repeated_options(command, words)
        return name, command, words


def _refuse_repeated_options(command: Any, words: list[str]) -> None:
    """Rejects an option that is given twice, of which Typer would silently keep the last."""
    context = command.context_class(command, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(words))
    for option, count in Counter(it for it in given if isinstance(it, TyperOption)).items():
        can_differ = option.secondary_opts or not option.is_flag
        if count > 1 and can_differ and not option.multiple:
            raise BadInput(
                f"{' or '.join(option.opts + option.secondary_opts)} is given {count} times, and "
                "takes one value. Keep one, and run the command again for each other."
            )
    if isinstance(command, TyperGroup) and rest and (sub := command.get_command(context, rest[0])):
        _refuse_repeated_options(sub, rest[1:])


def build_app(command: str = "") -> typer.Typer:
    """Builds the Typer app: with only the named subcommand if it exists, to start faster."""
    app = typer.Typer(
        name="pacegate",
        cls=_CommandGroup,
        help="Tells you, for every commit or feature flag, whether your Android app got slower.",
        epilog="Exit codes: 0 nothing worse, 1 something worse, 2 bad input, 3 no verdict.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_global_options)
    modules = (it.name for it in pkgutil.iter_modules(commands.__path__))
    # A verb that is a keyword of Python has an underscore after it, as in import_.py.
    files = {name.rstrip("_").replace("_", "-"): name for name in modules}
    for name in [command] if command in files else files:
        module = importlib.import_module(f"{commands.__name__}.{files[name]}")
        if hasattr(module, "group"):
            app.add_typer(module.group, name=name, no_args_is_help=True)
        else:
            app.command(name)(module.command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pacegate {version('pacegate')}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def start_django(*, migrate: bool = True) -> None:
    """Starts Django for a server's command. It is too slow to import for every command."""
    from lab.server import startup

    startup.start_django(migrate=migrate)


def main() -> None:
    # Searching what was imported for cycles, on the way in and out, is a third of a short command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # SIGTERM unwinds as Ctrl-C does, so that phones are restored and children are ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Some CI logs take nothing but ASCII.
    hide_passwords_on_stderr()
    try:
        build_app(*sys.argv[1:2])()
    except (BadInput, StorageUnavailable) as error:
        print_error(str(error))
        sys.exit(ExitCode.BAD_INPUT)
    except Exception:
        # Python would exit with 1, which a pipeline reads as a regression.
        sys.excepthook(*sys.exc_info())
        print_error("Pacegate itself failed. Please report the traceback above.")
        sys.exit(ExitCode.NO_VERDICT)
