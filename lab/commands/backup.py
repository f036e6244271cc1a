"""`pacegate backup`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from lab.terminal import JsonOption, print_json, print_note, print_warning


def command(
    target: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="A new file, or a folder for a dated one.")
    ] = Path(),
    as_json: JsonOption = False,
) -> None:
    """Save the database, the stored files and the secret key. The server may keep running."""
    from lab.startup import start_django

    start_django(migrate=False)
    from lab.backups.saving import save_backup

    now = datetime.now(UTC)
    if target.is_dir():
        target /= f"pacegate-{now:%Y%m%d-%H%M%S}.tar"
    backup = save_backup(target, now, print_warning)
    print_note(f"Saved {backup}. It holds the lab's secret key, so keep it private.")
    if as_json:
        print_json(backup.document())
    else:
        typer.echo(target)
