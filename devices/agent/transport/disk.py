"""The host's own disk, which holds the builds, the journals and the results."""

import errno
import shutil
from pathlib import Path

CACHE_MB = 10 * 1024
MIN_FREE_MB = 1024
_PROBE = bytes(4096)


def why_no_disk_space(folder: Path, min_free_mb: int) -> str:
    """Returns why the disk is too full to take work, with the fix. Empty when there is room."""
    probe = folder / "probe"
    try:
        free_mb = shutil.disk_usage(folder).free >> 20
        probe.write_bytes(_PROBE)  # A quota or a read-only mount shows only in a write.
        probe.unlink()
    except OSError as error:
        cause = str(error.strerror)
    else:
        if free_mb >= min_free_mb:
            return ""
        cause = f"under {min_free_mb} MB free"
    return f"The host's disk is full ({cause}). No work is taken until there is room in {folder}."


def is_full_disk(error: BaseException | None) -> bool:
    """Returns whether an error, or any error that caused it, is a full disk."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False
