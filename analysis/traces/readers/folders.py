"""Lists the files of a folder that may hold traces or recorded calls."""

from itertools import islice
from pathlib import Path

from analysis.errors import BadInput
from analysis.limits import MAX_FILES_PER_SIDE

# What a run leaves beside its traces. It can be huge, so it is skipped unread.
_MEDIA_SUFFIXES = (".mp4", ".png", ".apk")


def files_in(folder: Path) -> list[Path]:
    """Lists a folder's files at any depth, by name. Hidden files are left out."""
    found = (
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.suffix not in _MEDIA_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    files = sorted(islice(found, MAX_FILES_PER_SIDE + 1))
    if len(files) > MAX_FILES_PER_SIDE:
        raise BadInput(
            f"{folder} holds more than {MAX_FILES_PER_SIDE:,} files, the limit for one side. "
            "Give a folder that holds only what is to be compared."
        )
    return files
