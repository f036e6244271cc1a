"""Packs the evidence of a job's phones as one zip, in which the report's paths hold."""

import shutil
import tempfile
import zlib
from collections.abc import Iterable
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from analysis.errors import BadInput
from analysis.explanations.blocks import INDEX
from analysis.limits import MAX_EVIDENCE_BYTES, MIB
from scheduler.models import Attempt, Job
from scheduler.storage.evidence import evidence_files, open_evidence
from scheduler.storage.files import stored_path

_DAMAGE = (BadZipFile, EOFError, RuntimeError, ValueError, zlib.error)
_SECOND_PHONE = "second-phone/"


def open_joined_evidence(job: Job) -> IO[bytes] | None:
    """Opens one zip of all shards' evidence. What several have goes under `shard-N/`.

    The phones that measured a red again have the same layout, under `second-phone/`.
    """
    shards = list(job.shards)
    confirmations = _listed(job.attempts.filter(retried=False).exclude(confirms=None))
    if len(shards) == 1 and not confirmations:
        return open_evidence(shards[0])
    folders = {"": _listed(shards), _SECOND_PHONE: confirmations}
    if not any(folders.values()):
        return None
    packed = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    try:
        with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as joined:
            for folder, listed in folders.items():
                if listed:
                    _join(joined, folder, listed)
    except _DAMAGE:
        packed.close()
        raise BadInput("A phone's evidence is damaged. The job's page has the others.") from None
    packed.seek(0)
    return packed


def _listed(attempts: Iterable[Attempt]) -> dict[Attempt, set[str]]:
    """Returns the names of each attempt's files, and refuses more than one download may hold."""
    listed = {attempt: files for attempt in attempts if (files := evidence_files(attempt))}
    if sum(file.file_size for files in listed.values() for file in files) > MAX_EVIDENCE_BYTES:
        raise BadInput(
            f"The evidence is over {MAX_EVIDENCE_BYTES // MIB} MiB in all. "
            "Download each phone's from the job's page."
        )
    return {attempt: {file.filename for file in files} for attempt, files in listed.items()}


def _join(joined: ZipFile, folder: str, listed: dict[Attempt, set[str]]) -> None:
    with joined.open(folder + INDEX, "w", force_zip64=True) as target:
        for index in filter(None, (open_evidence(attempt, INDEX) for attempt in listed)):
            with index:
                shutil.copyfileobj(index, target)
    taken = {INDEX}
    for attempt, members in listed.items():
        with ZipFile(stored_path(attempt.evidence)) as archive:
            for member in sorted(members - {INDEX}):
                name = f"shard-{attempt.shard}/{member}" if member in taken else member
                taken.add(name)
                with (
                    archive.open(member) as source,
                    joined.open(folder + name, "w", force_zip64=True) as target,
                ):
                    shutil.copyfileobj(source, target)
