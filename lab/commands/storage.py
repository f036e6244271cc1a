"""`pacegate storage`."""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from analysis.errors import BadInput
from lab.cli import start_django
from lab.cli.terminal import print_note

group = typer.Typer(help="Manage where builds and artefacts are stored. Run it on the server.")


@group.command()
def move() -> None:
    """Move this machine's stored files to the S3 bucket. The server may keep running."""
    start_django()
    from django.conf import settings

    from scheduler.storage.files import share_local_files

    if not settings.S3_BUCKET:
        raise BadInput("There is no bucket to move the files to. Set PACEGATE_S3_BUCKET.")
    count = share_local_files(move=True)
    print_note(f"Moved {count:,} files from {settings.FILES_FOLDER} to {settings.S3_BUCKET}.")


@group.command()
def forget(
    hashes: Annotated[
        list[str], typer.Argument(metavar="SHA256...", help="As `backup --json` lists them.")
    ],
) -> None:
    """Give up stored files that are lost or damaged, so that backups stop reporting them."""
    start_django()
    from scheduler.storage.files import delete_file, is_intact, mark_removed

    for sha256 in hashes:
        if not re.fullmatch("[0-9a-f]{64}", sha256) or is_intact(sha256):
            raise BadInput(
                f"{sha256} names no lost or damaged file. Nothing was changed. "
                "Give the hashes that `pacegate backup --json` lists."
            )
    for sha256 in hashes:
        mark_removed(sha256, datetime.now(UTC))
        delete_file(sha256)
    print_note(f"Marked {len(hashes):,} files as removed. An upload brings one back.")
