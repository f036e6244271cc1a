"""`pacegate restore`."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from lab.cli import start_django
from lab.cli.terminal import ExitCode, JsonOption, print_json, print_note, print_warning


def command(
    archive: Annotated[Path, typer.Argument(metavar="FILE", help="From `pacegate backup`.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only check that the backup is whole.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Fill an empty lab from a backup. For a phone's settings, see `device restore`.

    Stop the server and its workers first. It stores nothing if the backup is damaged or is from a
    later release, if the lab is not empty, or if PACEGATE_SECRET_KEY is not the backup's key, which
    `tar -xOf FILE secret-key` prints. A restore that was cut off can be run again.

    Exits with 1 if a stored file was lost or damaged before the backup. The rest is restored.
    """
    from lab.backups.archive import verify

    backup = verify(archive)
    if check:
        lost = backup.missing | backup.damaged
        if is_whole := not lost:
            print_note(f"{archive} is whole. It has {backup}.")
        else:
            print_warning(
                f"{archive} has {backup}. When it was written, {len(lost)} of the lab's files "
                f"were lost or damaged, such as {min(lost)}. Keep an older backup that has them."
            )
    else:
        start_django()
        from lab.backups.restore import restore_backup

        is_whole = restore_backup(backup, datetime.now(UTC), cache(print_warning))
        print_note(f"Restored {backup}. Start the server, or restart it if it is running.")
    if as_json:
        print_json(backup.document())
    if not is_whole:
        raise typer.Exit(ExitCode.SOMETHING_WORSE)
