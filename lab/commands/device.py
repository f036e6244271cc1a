"""`pacegate device`: looks after the phones on this host or, on the server, the fleet."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from rich.table import Table
from rich.text import Text

from devices.agent.stability.safety import Safety
from devices.host.home import pacegate_home
from devices.protocol.faults import LabFault, Stopped
from devices.protocol.messages import Check
from lab.cli import fleet_commands
from lab.cli.phone_options import SerialOption, chosen_phone
from lab.cli.terminal import (
    ExitCode,
    JsonOption,
    on_interrupt,
    print_error,
    print_json,
    print_note,
    progress_bar,
    stdout,
)

group = typer.Typer(help="Look after this host's phones or, on the server, manage the fleet.")
group.add_typer(fleet_commands.group)

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


@group.command("list")
def list_(as_json: JsonOption = False) -> None:
    """List the phones, with the fix for each that cannot be used."""
    from adbutils import AdbClient

    from devices.agent.diagnostics.survey import describe_phones

    reports = describe_phones(AdbClient(), pacegate_home())
    if as_json:
        fields = {"serial", "state", "problem", "profile"}
        print_json({"devices": [r.model_dump(mode="json", include=fields) for r in reports]})
        return
    if not reports:
        print_note("No phone is connected. Plug one in with USB debugging on.")
        return
    table = Table("Serial", "State", "Phone", "Root", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for report in reports:
        if (profile := report.profile) is None:
            table.add_row(report.serial, report.state, report.problem)
        else:
            kind = " (virtual)" if profile.virtual else ""
            phone = f"{profile.model}, Android {profile.android}{kind}"
            table.add_row(report.serial, report.state, phone, profile.root)
    stdout.print(table)


@group.command()
def onboard(serial: SerialOption = None, as_json: JsonOption = False) -> None:
    """Examine a new phone, clear its dialogs, calibrate it and name its pool."""
    from devices.agent.diagnostics import onboarding
    from devices.agent.diagnostics.doctor import GRANT_ROOT

    print_note("Watch the phone. If Magisk asks about Shell, tap Grant within 10 seconds.")
    with _reporting_faults():
        phone = chosen_phone(serial)
        while phone.magisk_denied_root and sys.stdin.isatty():
            if not typer.confirm(f"Magisk denied root. {GRANT_ROOT}\nTry again?", True, err=True):
                break
            phone = chosen_phone(phone.serial)
        with on_interrupt(phone.stop.set), progress_bar() as show:
            outcome = onboarding.onboard(phone, pacegate_home(), Safety(), show)
    closing = f"{phone.serial} is in the pool {outcome.pool}." if outcome.pool else ""
    document = {"serial": phone.serial, **outcome.model_dump(mode="json")}
    _print_checks_and_exit(outcome.checks, document if as_json else None, closing)


@group.command()
def doctor(
    serial: SerialOption = None,
    conformance: Annotated[
        bool, typer.Option("--conformance", help="Also try every command that the agent uses.")
    ] = False,
    transcript: Annotated[
        Path, typer.Option(metavar="FILE", help="Where --conformance writes what it sent and got.")
    ] = Path("pacegate-conformance.txt"),
    as_json: JsonOption = False,
) -> None:
    """Check whether a phone is fit to measure on, and say how to mend what is not."""
    from devices.agent.diagnostics.conformance import check_conformance
    from devices.agent.diagnostics.doctor import examine, leftovers
    from devices.agent.diagnostics.transcript import write_transcript
    from devices.android.adb import Exchange
    from devices.android.profile import read_profile
    from devices.android.session import exclusive

    exchanges: list[Exchange] = []
    phone = chosen_phone(serial, exchanges.append)
    if conformance:
        write_transcript(transcript, phone.serial, [], [])  # A bad path is told at once.
    with _reporting_faults(), on_interrupt(phone.stop.set):
        checks: list[Check] = []
        try:
            with exclusive(phone, pacegate_home()):
                checks += examine(phone, read_profile(phone), Safety())
                checks += leftovers(phone, pacegate_home())
            if conformance:
                checks += check_conformance(phone, pacegate_home(), Safety())
        except LabFault as fault:
            checks.append(Check(name="doctor", status="failed", finding=str(fault)))
            raise
        finally:
            if conformance:
                write_transcript(transcript, phone.serial, exchanges, checks)
                print_note(f"Transcript: {transcript}")
    document = {"serial": phone.serial, "checks": [c.model_dump(mode="json") for c in checks]}
    _print_checks_and_exit(checks, document if as_json else None)


@group.command()
def restore(serial: SerialOption = None, as_json: JsonOption = False) -> None:
    """Undo what a killed run or agent left on a phone, or on every phone."""
    from adbutils import AdbClient

    from devices.agent.diagnostics.survey import restore_phones

    checks = restore_phones(AdbClient(), pacegate_home(), serial)
    document = {"checks": [check.model_dump(mode="json") for check in checks]}
    _print_checks_and_exit(checks, document if as_json else None)


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except (LabFault, Stopped) as fault:
        print_error(str(fault) or "Stopped, and the phone restored.")
        raise typer.Exit(ExitCode.NO_VERDICT) from None


def _print_checks_and_exit(
    checks: Sequence[Check], document: object | None, closing: str = ""
) -> NoReturn:
    if document is not None:
        print_json(document)
    else:
        table = Table(box=None, show_header=False, pad_edge=False)
        for check in checks:
            finding = stdout.render_str(check.finding)
            finding.append(stdout.render_str(f"\n{check.fix}" if check.fix else "", style="dim"))
            table.add_row(Text(check.status, _STYLES[check.status]), check.name, finding)
        stdout.print(table, *filter(None, [closing]))
    failed = any(check.status == "failed" for check in checks)
    raise typer.Exit(ExitCode.SOMETHING_WORSE if failed else ExitCode.NOTHING_WORSE)
