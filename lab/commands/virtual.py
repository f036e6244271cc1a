"""`pacegate virtual`: phones and an app to try Pacegate with, when no hardware is at hand."""

import threading
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import BadInput
from devices.virtual.models import MODELS
from lab.cli.terminal import print_note

group = typer.Typer(help="Run virtual phones, and build the virtual app for them.")


class Style(StrEnum):
    TELEMETRY = "telemetry"
    PLAIN = "plain"
    MACROBENCHMARK = "macrobenchmark"
    MICROBENCHMARK = "microbenchmark"


@group.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="For their own adb server.")],
    phones: Annotated[
        int | None, typer.Option(min=1, max=64, help="How many. By default 1, or one per --model.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help=f"One of {', '.join(MODELS)}. Repeat it to mix them.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same durations.")] = 0,
) -> None:
    """Start virtual phones on a private adb server. Prints `ready`, and runs until stopped."""
    from devices.virtual.lab import choose_models, virtual_lab

    models = choose_models(phones, model or [])
    with suppress(KeyboardInterrupt), virtual_lab(models, port=port, seed=seed) as lab:
        for phone, name in zip(lab.phones, models, strict=True):
            print_note(f"{phone.serial}  {name} (virtual)")
        print_note(f"To reach them: export ANDROID_ADB_SERVER_PORT={lab.port}")
        typer.echo("ready")
        threading.Event().wait()


@group.command()
def app(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the files.")],
    slow: Annotated[
        list[str] | None, typer.Option(metavar="SCENARIO=PCT", help="Slow a scenario down.")
    ] = None,
    slow_flag: Annotated[
        list[str] | None,
        typer.Option(metavar="FLAG:SCENARIO=PCT", help="Slow it down only while a flag is on."),
    ] = None,
    crash: Annotated[
        list[str] | None, typer.Option(metavar="SCENARIO", help="Make a scenario crash.")
    ] = None,
    live_call: Annotated[
        list[str] | None, typer.Option(metavar="SCENARIO", help="Simulate a live network call.")
    ] = None,
    duplicate_request: Annotated[
        list[str] | None, typer.Option(metavar="SCENARIO", help="Send one of its requests twice.")
    ] = None,
    behaviour_change: Annotated[
        list[str] | None,
        typer.Option(metavar="SCENARIO", help="Change what it returns, or sends to its backend."),
    ] = None,
    debuggable: Annotated[bool, typer.Option("--debuggable", help="Mark it debuggable.")] = False,
    no_spans: Annotated[
        bool, typer.Option("--no-spans", help="Leave its trace sections out.")
    ] = False,
    no_profile: Annotated[
        bool, typer.Option("--no-profile", help="Leave its baseline profile out.")
    ] = False,
    style: Annotated[Style, typer.Option(help="The kind of tests.")] = Style.TELEMETRY,
    version_code: Annotated[int, typer.Option(help="The app's versionCode.")] = 1,
    splits: Annotated[bool, typer.Option("--splits", help="Also write split APKs.")] = False,
) -> None:
    """Write app.apk, tests.apk, pacegate.toml and a flow. One scenario is open_chat."""
    from devices.virtual.app.build import write_app
    from devices.virtual.app.options import AppOptions

    options = AppOptions(
        slow=dict(map(_read_slowdown, slow or [])),
        slow_flags=_read_flagged_slowdowns(slow_flag or []),
        crash=frozenset(crash or []),
        live_call=frozenset(live_call or []),
        duplicate_request=frozenset(duplicate_request or []),
        behaviour_change=frozenset(behaviour_change or []),
        debuggable=debuggable,
        spans=not no_spans,
        profile="none" if no_profile else "good",
        style=style.value,
        version_code=version_code,
        splits=splits,
    )
    write_app(folder, options)
    print_note(f"Wrote app.apk, tests.apk, pacegate.toml and reply.yaml to {folder}.")


def _read_slowdown(text: str) -> tuple[str, float]:
    scenario, _, pct = text.partition("=")
    try:
        return scenario, float(pct.removesuffix("%"))
    except ValueError:
        raise BadInput(f"{text!r} is not SCENARIO=PCT. Write it like open_chat=25.") from None


def _read_flagged_slowdowns(texts: list[str]) -> dict[str, dict[str, float]]:
    by_flag: dict[str, dict[str, float]] = {}
    for text in texts:
        flag, _, slowdown = text.rpartition(":")
        if not flag:
            raise BadInput(f"{text!r} names no flag. Write it like new_chat:open_chat=25.")
        by_flag.setdefault(flag, {}).update([_read_slowdown(slowdown)])
    return by_flag
