"""`pacegate user`."""

from typing import Annotated

import typer

from lab.terminal import print_note

group = typer.Typer(help="Manage who can open the pages. Run it on the server.")

NameArgument = Annotated[str, typer.Argument(metavar="NAME")]


@group.command()
def create(
    name: NameArgument,
    ask_password: Annotated[
        bool, typer.Option("--password", help="Ask for a password. Without one, links sign in.")
    ] = False,
) -> None:
    """Create an account, and print a link that signs it in."""
    from lab.startup import start_django

    start_django()
    from web.accounts import create_user

    password = None
    if ask_password:
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    create_user(name, password)
    link(name)


@group.command()
def link(name: NameArgument = "admin") -> None:
    """Print a link that signs a user in, once."""
    from lab.startup import start_django

    start_django()
    from web.accounts import LINK_LIFETIME_MINUTES, sign_in_link

    typer.echo(sign_in_link(name=name))
    print_note(f"This link signs {name} in. It works once, for {LINK_LIFETIME_MINUTES} minutes.")
