"""The commands of `pacegate device` that the server's admin runs, on the server's own records."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from lab.cli import start_django
from lab.cli.terminal import JsonOption, print_json, print_note, stdout

if TYPE_CHECKING:
    from devices.models import Device

group = typer.Typer()

PhoneArgument = Annotated[str, typer.Argument(metavar="PHONE", help="SERIAL, or HOST/SERIAL.")]
ReasonOption = Annotated[str, typer.Option(metavar="TEXT", help="Why, for others to read.")]
ByOption = Annotated[str | None, typer.Option(metavar="NAME", help="Who decides it.")]

_LISTED = (
    *("serial", "state", "problem", "pool", "labels", "duty", "duty_by", "duty_reason"),
    *("ailment", "quarantine_reason", "health_warning", "deviation_pct", "failure_rate_pct"),
)


@group.command()
def fleet(as_json: JsonOption = False) -> None:
    """On the server: list every host's phones, with their duty and health."""
    start_django()
    from devices.models import Device

    devices = list(Device.objects.select_related("host").order_by("host__name", "serial"))
    if as_json:
        rows = [{"host": it.host.name} | {k: getattr(it, k) for k in _LISTED} for it in devices]
        print_json({"devices": rows})
    elif devices:
        _print_fleet(devices)
    else:
        print_note("No agent has reported a phone. Run this with the server's PACEGATE_HOME.")


@group.command()
def drain(phone: PhoneArgument, reason: ReasonOption = "", by: ByOption = None) -> None:
    """On the server: let a phone finish its attempt, and give it no other."""
    with _admin_action(phone, by) as it:
        from scheduler.health import admin_actions

        it.done = admin_actions.drain(it.device, it.by, it.now, reason)


@group.command()
def reserve(phone: PhoneArgument, reason: ReasonOption, by: ByOption = None) -> None:
    """On the server: keep a phone for the jobs that name its serial."""
    with _admin_action(phone, by) as it:
        from scheduler.health import admin_actions

        it.done = admin_actions.reserve(it.device, it.by, it.now, reason)


@group.command()
def release(
    phone: PhoneArgument,
    lift_quarantine: Annotated[
        bool, typer.Option("--lift-quarantine", help="End its quarantine without a calibration.")
    ] = False,
    keep_attempt: Annotated[
        bool, typer.Option("--keep-attempt", help="Let it finish what it is measuring.")
    ] = False,
    by: ByOption = None,
) -> None:
    """On the server: put a phone back in service, and queue its attempt again."""
    with _admin_action(phone, by) as it:
        from scheduler.health import admin_actions

        it.done = admin_actions.release(
            it.device, it.by, it.now, lift_quarantine=lift_quarantine, keep_attempt=keep_attempt
        )
    if it.device.quarantined_at:
        print_note(
            "It stays in quarantine until it passes `pacegate device calibrate`, "
            "or you add --lift-quarantine."
        )


@group.command()
def retire(phone: PhoneArgument, reason: ReasonOption = "", by: ByOption = None) -> None:
    """On the server: take a phone out of the fleet. Its history stays."""
    with _admin_action(phone, by) as it:
        from scheduler.health import admin_actions

        it.done = admin_actions.retire(it.device, it.by, it.now, reason)


@group.command()
def calibrate(
    phone: PhoneArgument,
    cancel: Annotated[bool, typer.Option("--cancel", help="Withdraw the order.")] = False,
) -> None:
    """On the server: order a calibration. A quarantined phone that passes returns."""
    with _admin_action(phone, None) as it:
        from scheduler.health import admin_actions

        if cancel:
            it.done = admin_actions.cancel_calibration(it.device, it.by, it.now)
        else:
            it.done = admin_actions.calibrate(it.device, it.now)


@group.command()
def label(
    phone: PhoneArgument,
    labels: Annotated[list[str], typer.Argument(metavar="LABEL...")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these labels off.")] = False,
    by: ByOption = None,
) -> None:
    """On the server: give a phone labels that jobs can ask for."""
    with _admin_action(phone, by) as it:
        from scheduler.health import admin_actions

        change = {"remove" if remove else "add": labels}
        it.done = admin_actions.label(it.device, it.by, it.now, **change)


@dataclass
class _AdminAction:
    device: "Device"
    by: str
    now: datetime
    done: str = ""


@contextmanager
def _admin_action(phone: str, by: str | None) -> Iterator[_AdminAction]:
    """Starts Django and finds the phone. Afterwards, audits what was done and says it."""
    start_django()
    from scheduler.health.admin_actions import device_named
    from web.administration.audit import COMMAND_LINE, audit

    action = _AdminAction(device_named(phone), by or COMMAND_LINE, datetime.now(UTC))
    yield action
    # Nothing vouches for --by, so the entry does not stand in that name.
    audit(COMMAND_LINE, f"{action.done} (for {by})" if by else action.done)
    print_note(action.done[0].upper() + action.done[1:])


def _print_fleet(devices: list["Device"]) -> None:
    headings = "Phone", "State", "Duty", "Health", "Deviation", "Labels"
    table = Table(*headings, box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    notes = []
    for it in devices:
        health = "quarantined" if it.quarantined_at else it.ailment or "well"
        pace = "" if it.deviation_pct is None else f"{it.deviation_pct:+.1f}%"
        table.add_row(
            str(it), it.state, it.get_duty_display().lower(), health, pace, " ".join(it.labels)
        )
        duty = it.duty_reason and f"{it.get_duty_display()} by {it.duty_by}: {it.duty_reason}"
        said = (it.quarantine_reason, it.health_warning, it.problem, duty)
        notes += [f"{it}: {note}" for note in said if note]
    stdout.print(table)
    for note in notes:
        stdout.print(f"\n{note}", soft_wrap=True)
