"""`pacegate storage`."""

import typer

from analysis.errors import BadInput
from lab.cli.terminal import print_note

group = typer.Typer(help="Manage where builds and artefacts are stored. Run it on the server.")


@group.command()
def move() -> None:
    """Move this machine's stored files to the S3 bucket. The server may keep running."""
    from lab.server.startup import start_django

    start_django()
    from django.conf import settings

    from scheduler.storage.files import share_local_files

    if not settings.S3_BUCKET:
        raise BadInput("There is no bucket to move the files to. Set PACEGATE_S3_BUCKET.")
    count = share_local_files(move=True)
    print_note(f"Moved {count:,} files from {settings.FILES_FOLDER} to {settings.S3_BUCKET}.")
