"""Reads the zip of evidence that came with an attempt. It is never unpacked to disk."""

import zipfile
from typing import IO

from analysis.errors import BadInput
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from scheduler.models import Attempt
from scheduler.storage.files import is_stored, stored_path, why_absent

_UNREADABLE = (BadInput, *ZIP_DAMAGE)


def evidence_files(attempt: Attempt) -> list[zipfile.ZipInfo]:
    if not attempt.evidence:
        return []
    try:
        with open_zip(stored_path(attempt.evidence), "The evidence") as archive:
            return [entry for entry in archive.infolist() if entry.filename and not entry.is_dir()]
    except _UNREADABLE:
        return []


def why_no_evidence(attempt: Attempt) -> str | None:
    """Says why, if the attempt had evidence and the server no longer has."""
    if not attempt.evidence or is_stored(attempt.evidence):
        return None
    why = why_absent(f"the evidence of job {attempt.job_id}", attempt.evidence)
    return f"{why} Its samples and verdict are kept. Run the job again for new evidence."


def open_evidence(attempt: Attempt, member: str | None = None) -> IO[bytes] | None:
    """Opens one member, or the whole zip."""
    if not attempt.evidence:
        return None
    try:
        if member is None:
            return stored_path(attempt.evidence).open("rb")
        # An open member keeps the archive's file open until it is closed itself.
        with open_zip(stored_path(attempt.evidence), "The evidence") as archive:
            return archive.open(member)
    except (KeyError, *_UNREADABLE):
        return None
