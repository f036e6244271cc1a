"""`pacegate integration`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from analysis.errors import BadInput
from lab.cli import start_django
from lab.cli.terminal import JsonOption, print_json, print_note, stdout

if TYPE_CHECKING:
    from analysis.models import Project
    from scheduler.models import Destination

group = typer.Typer(help="Manage where statuses, comments and alerts go. Run it on the server.")

SECRET_VARIABLE = "PACEGATE_INTEGRATION_SECRET"
"""`PACEGATE_INTEGRATION_SECRET`: The token or URL that `pacegate integration set` stores, in place
of standard input.
"""
SIGNING_VARIABLE = "PACEGATE_SIGNING_SECRET"
"""`PACEGATE_SIGNING_SECRET`: The secret with which `pacegate integration set` has a webhook signed,
in place of a new one.
"""
_MOST_PIPED_BYTES = 65_536
_PRIVATE_KEY = "private key"

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="As `integration list` shows.")]
ProjectOption = Annotated[
    str | None, typer.Option("--project", metavar="P", help="The project that it belongs to.")
]
LabOption = Annotated[bool, typer.Option("--lab", help="It is the lab's, for the fleet's alerts.")]


@group.command("set")
def set_one(
    kind: Annotated[
        str, typer.Argument(metavar="KIND", help="github, gitlab, azure, slack, teams or webhook.")
    ],
    project: ProjectOption = None,
    lab: LabOption = False,
    repository: Annotated[
        str, typer.Option("--repository", metavar="URL", help="For a forge: the repository.")
    ] = "",
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The default is the kind.")
    ] = "",
    app_id: Annotated[
        str, typer.Option("--app-id", metavar="ID", help="Sign in to GitHub as this app.")
    ] = "",
) -> None:
    """Add a destination, or replace the one of that name.

    A forge's token, a GitHub App's private key, or the URL of a channel or webhook, is read from
    PACEGATE_INTEGRATION_SECRET or else from standard input. A webhook is signed with
    PACEGATE_SIGNING_SECRET, or else with a new secret that is printed once.
    """
    owner = _owner(project, lab)
    from scheduler.models import Destination
    from scheduler.outbox.destinations import check_kind, describe
    from scheduler.outbox.encryption import Credentials
    from web.administration.audit import COMMAND_LINE
    from web.administration.integrations import save_destination

    check_kind(owner, kind)
    if (kind in Destination.FORGES) != bool(repository):
        raise BadInput("Give --repository URL for github, gitlab and azure, and for no other kind.")
    if repository:
        given = Credentials(repository, _secret(_PRIVATE_KEY if app_id else "token"), app_id)
    else:
        signing = os.environ.get(SIGNING_VARIABLE, "") if kind == Destination.Kind.WEBHOOK else ""
        given = Credentials(_secret("URL"), signing, app_id)
    destination, made = save_destination(owner, kind, name, given, COMMAND_LINE)
    whose = f"--project {owner}" if owner else "--lab"
    print_note(f"Set {describe(destination)}.")
    print_note(f"Check it with `pacegate integration test {destination} {whose}`.")
    if made:
        print_note("This is its signing secret. It cannot be shown again.")
        typer.echo(made)


@group.command("list")
def list_all(as_json: JsonOption = False) -> None:
    """List the destinations of the lab and of every project."""
    start_django()
    from scheduler.models import Destination

    found = Destination.objects.select_related("project").order_by("project__name", "name")
    rows = [
        {
            "project": it.project.name if it.project else None,
            "name": it.name,
            "kind": it.kind,
            "address": it.address,
        }
        for it in found
    ]
    if as_json:
        print_json({"destinations": rows})
    elif rows:
        table = Table("Project", "Name", "Kind", "Address", box=None)
        for row in rows:
            table.add_row(*(Text(value or "(the lab)") for value in row.values()))
        stdout.print(table)
    else:
        print_note("There are no destinations. Add one with `pacegate integration set`.")


@group.command("test")
def try_one(name: NameArgument, project: ProjectOption = None, lab: LabOption = False) -> None:
    """Send a test message, or sign in to a forge. Exits with 2 if that fails."""
    destination = _named(name, _owner(project, lab))
    from web.administration.audit import COMMAND_LINE
    from web.administration.integrations import send_test

    tested = send_test(destination, COMMAND_LINE)
    if tested.state != tested.State.DELIVERED:
        raise BadInput(tested.outcome)
    print_note(tested.outcome)


@group.command()
def remove(name: NameArgument, project: ProjectOption = None, lab: LabOption = False) -> None:
    """Remove a destination, with its secret and its deliveries."""
    destination = _named(name, _owner(project, lab))
    from web.administration.audit import COMMAND_LINE
    from web.administration.integrations import remove_destination

    remove_destination(destination, COMMAND_LINE)
    print_note(f"Removed {name}.")


def _owner(project: str | None, lab: bool) -> "Project | None":
    """Starts Django, and returns the project, or None for --lab."""
    if lab == (project is not None):
        raise BadInput("Give either --project NAME, or --lab for the fleet's alerts.")
    start_django()
    from web.administration.registry import registered_project

    return None if project is None else registered_project(project)


def _named(name: str, owner: "Project | None") -> "Destination":
    from scheduler.outbox.destinations import destinations_of

    known = {destination.name: destination for destination in destinations_of(owner)}
    if name not in known:
        names = ", ".join(known) or "none"
        raise BadInput(f"{name!r} is no destination of {owner or 'the lab'}, which has: {names}.")
    return known[name]


def _secret(what: str) -> str:
    """Reads a secret from the environment or stdin. Other users could read an argument."""
    if given := os.environ.get(SECRET_VARIABLE):
        return given
    if sys.stdin.isatty():
        if what == _PRIVATE_KEY:
            raise BadInput("The private key has many lines. Add `< FILE.pem` to the command.")
        return str(typer.prompt(f"The {what}", hide_input=True, err=True))
    from analysis.formats.text import decode

    # PowerShell saves a file as UTF-16, and Notepad may put a byte order mark first.
    if piped := decode(sys.stdin.buffer.read(_MOST_PIPED_BYTES), "Standard input").strip():
        return piped if what == _PRIVATE_KEY else piped.splitlines()[0].strip()
    raise BadInput(f"The {what} is missing. Set {SECRET_VARIABLE}, or pipe it to standard input.")
