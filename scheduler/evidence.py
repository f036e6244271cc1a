"""Reads the zip of evidence that came with an attempt. It is never unpacked to disk."""

import zipfile
from typing import IO

from scheduler.files import stored_path
from scheduler.models import Attempt

# The zipfile module raises all of these for a damaged or unusual archive.
_UNREADABLE = (OSError, ValueError, RuntimeError, zipfile.BadZipFile)


def evidence_files(attempt: Attempt) -> list[zipfile.ZipInfo]:
    if not attempt.evidence:
        return []
    try:
        with zipfile.ZipFile(stored_path(attempt.evidence)) as archive:
            return [entry for entry in archive.infolist() if entry.filename and not entry.is_dir()]
    except _UNREADABLE:
        return []


def open_evidence(attempt: Attempt, member: str | None = None) -> IO[bytes] | None:
    """One member, or the whole zip."""
    if not attempt.evidence:
        return None
    try:
        if member is None:
            return stored_path(attempt.evidence).open("rb")
        # An open member keeps the archive's file open until it is closed itself.
        with zipfile.ZipFile(stored_path(attempt.evidence)) as archive:
            return archive.open(member)
    except (KeyError, *_UNREADABLE):
        return None
