"""`pacegate user`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from lab.cli import start_django
from lab.cli.terminal import JsonOption, print_json, print_note, stdout

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from analysis.models import Project
    from web.models import Role

group = typer.Typer(help="Manage who can open the pages. Run it on the server.")


class RoleName(StrEnum):
    NONE = "none"
    VIEWER = "viewer"
    DEVELOPER = "developer"
    ADMIN = "admin"


NameArgument = Annotated[str, typer.Argument(metavar="NAME")]
ProjectOption = Annotated[
    str | None,
    typer.Option("--project", metavar="P", help="Where the role holds. Without it, everywhere."),
]


@group.command()
def create(
    name: NameArgument,
    ask_password: Annotated[
        bool, typer.Option("--password", help="Ask for a password. Without one, links sign in.")
    ] = False,
    role: Annotated[RoleName, typer.Option("--role")] = RoleName.DEVELOPER,
    project: ProjectOption = None,
    lab_admin: Annotated[
        bool, typer.Option("--lab-admin", help="Manages phones, hosts, accounts and all projects.")
    ] = False,
) -> None:
    """Create an account, and print a link that signs it in."""
    start_django()
    from web.accounts.users import create_user, issue_sign_in_link, set_lab_admin

    where = _project(project)
    password = None
    if ask_password:
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    user = create_user(name, password, _role(role), where)
    if lab_admin:
        set_lab_admin(user, True)
    _print_link(user, issue_sign_in_link(user))


@group.command()
def link(name: NameArgument = "admin") -> None:
    """Print a link that signs a user in, once."""
    start_django()
    from web.accounts.users import account_for_link, issue_sign_in_link

    user = account_for_link(name)
    _print_link(user, issue_sign_in_link(user))


@group.command("list")
def list_users(as_json: JsonOption = False) -> None:
    """List the accounts and their roles."""
    start_django()
    from web.accounts.users import all_accounts

    users = all_accounts()
    if as_json:
        print_json({"users": [_document_of(user) for user in users]})
    elif users:
        table = Table("Name", "State", "Roles", box=None)
        for user in users:
            roles = [
                f"{held.get_role_display()} in {held.project or 'every project'}"
                for held in user.memberships.all()
            ]
            summary = ", ".join(["lab admin"] * user.is_superuser + roles) or "-"
            table.add_row(user.username, "enabled" if user.is_active else "disabled", summary)
        stdout.print(table)
    else:
        print_note("There are no accounts. Make one with `pacegate user create NAME`.")


@group.command("role")
def give_role(
    name: NameArgument,
    role: Annotated[RoleName, typer.Argument(help="`none` takes it away.")],
    project: ProjectOption = None,
) -> None:
    """Set a user's role in one project, or in all."""
    user = _account(name)
    from web.administration.members import role_everywhere, set_role

    set_role(user, _role(role), _project(project))
    print_note(f"The role of {name} in {project or 'every project'} is now: {role}.")
    if project and (everywhere := role_everywhere(user)):
        print_note(
            f"{name} is also {everywhere.label} in every project, and the higher "
            f"role counts. `pacegate user role {name} none` takes that one away."
        )


@group.command()
def promote(name: NameArgument) -> None:
    """Make a user a lab admin."""
    user = _account(name)
    from web.accounts.users import set_lab_admin

    set_lab_admin(user, True)
    print_note(f"{name} is a lab admin.")


@group.command()
def demote(name: NameArgument) -> None:
    """Stop a user from being a lab admin. Their other roles stay."""
    user = _account(name)
    from web.accounts.users import set_lab_admin

    set_lab_admin(user, False)
    print_note(f"{name} is not a lab admin.")


@group.command()
def disable(name: NameArgument) -> None:
    """Sign a user out everywhere, and keep them out."""
    user = _account(name)
    from web.accounts.users import set_enabled

    set_enabled(user, False)
    print_note(f"{name} is disabled.")


@group.command()
def enable(name: NameArgument) -> None:
    """Let a disabled user sign in again."""
    user = _account(name)
    from web.accounts.users import set_enabled

    set_enabled(user, True)
    print_note(f"{name} is enabled.")


@group.command()
def remove(name: NameArgument) -> None:
    """Delete an account. The audit log keeps what it did."""
    user = _account(name)
    from web.accounts.users import remove_user

    remove_user(user)
    print_note(f"{name} is removed.")


@group.command("reset-password")
def reset(name: NameArgument) -> None:
    """Void a user's password, and print a link by which they choose another."""
    user = _account(name)
    from web.accounts.users import reset_password

    _print_link(user, reset_password(user))


def _account(name: str) -> "User":
    start_django()
    from web.accounts.users import account_named

    return account_named(name)


def _project(name: str | None) -> "Project | None":
    from web.administration.registry import registered_project

    return None if name is None else registered_project(name)


def _role(name: RoleName) -> "Role | None":
    from web.models import Role

    return None if name is RoleName.NONE else Role[name.name]


def _document_of(user: "User") -> dict[str, object]:
    roles = [
        {"project": held.project.name if held.project else None, "role": held.get_role_display()}
        for held in user.memberships.all()
    ]
    return {
        "name": user.username,
        "enabled": user.is_active,
        "lab_admin": user.is_superuser,
        "roles": roles,
    }


def _print_link(user: "User", path: str) -> None:
    from web.accounts.users import LINK_LIFETIME_MINUTES
    from web.http.links import server_url

    typer.echo(server_url() + path)
    print_note(f"This link signs {user} in. It works once, for {LINK_LIFETIME_MINUTES} minutes.")
