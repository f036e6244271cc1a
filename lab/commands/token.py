"""`pacegate token`."""

from typing import Annotated

import typer
from rich.table import Table

from analysis.errors import BadInput
from lab.cli import start_django
from lab.cli.terminal import JsonOption, print_json, print_note, stdout

group = typer.Typer(help="Manage the tokens of pipelines, agents and apps. Run it on the server.")


@group.command()
def create(
    project: Annotated[
        str | None,
        typer.Option("--project", metavar="P", help="For this project's CI. A new one is created."),
    ] = None,
    host: Annotated[
        str | None, typer.Option("--host", metavar="H", help="For the agent on this host.")
    ] = None,
    field: Annotated[
        bool,
        typer.Option(
            "--field", help="With --project: a public key for its app, which can only send spans."
        ),
    ] = False,
    name: Annotated[
        str, typer.Option("--name", metavar="TEXT", help="What it is for, shown in the audit log.")
    ] = "",
    as_json: JsonOption = False,
) -> None:
    """Print a new token. It cannot be shown again."""
    if (project is None) == (host is None):
        raise BadInput("Give either --project NAME, for a pipeline, or --host NAME, for an agent.")
    if field and project is None:
        raise BadInput("A field key belongs to a project. Give --project NAME, and no --host.")
    start_django()
    from web.accounts.tokens import issue_field_key, issue_host_token, issue_project_token

    if host is not None:
        secret = issue_host_token(host, name)
    else:
        secret = (issue_field_key if field else issue_project_token)(project or "", name)
    if as_json:
        print_json({"token": secret, "project": project, "host": host})
    else:
        typer.echo(secret)


@group.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """List the tokens that are valid."""
    start_django()
    from web.accounts.tokens import valid_tokens

    rows = [
        {
            "id": token.pk,
            "prefix": token.prefix,
            "project": token.project.name if token.project else None,
            "host": token.host.name if token.host else None,
            "used_at": token.used_at.isoformat(timespec="seconds") if token.used_at else None,
            "name": token.name,
            "field": token.is_field_key,
        }
        for token in valid_tokens()
    ]
    if as_json:
        print_json({"tokens": rows})
    elif rows:
        table = Table(
            "Id", "Starts with", "Project", "Host", "Last used", "Name", "Field", box=None
        )
        for row in rows:
            table.add_row(
                *("yes" if value is True else str(value or "-") for value in row.values())
            )
        stdout.print(table)
    else:
        print_note("There are no tokens. Make one with `pacegate token create --project NAME`.")


@group.command()
def revoke(
    token_id: Annotated[int, typer.Argument(metavar="ID", help="As `token list` shows it.")],
) -> None:
    """Stop a token from working, at once."""
    start_django()
    from web.accounts.tokens import revoke_token

    revoke_token(token_id)
    print_note(f"Token {token_id} is revoked.")
