"""Packs the evidence of a job's shards as one zip, in which the report's paths hold."""

import shutil
import tempfile
import zlib
from collections.abc import Sequence
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from analysis.errors import BadInput
from analysis.explanations.blocks import INDEX
from analysis.limits import MAX_EVIDENCE_BYTES, MIB
from scheduler.models import Attempt
from scheduler.storage.evidence import evidence_files, open_evidence
from scheduler.storage.files import stored_path

_DAMAGE = (BadZipFile, EOFError, RuntimeError, ValueError, zlib.error)


def open_joined_evidence(shards: Sequence[Attempt]) -> IO[bytes] | None:
    """Opens one zip of all shards' evidence. What several have goes under `shard-N/`."""
    if len(shards) == 1:
        return open_evidence(shards[0])
    listed = {shard: files for shard in shards if (files := evidence_files(shard))}
    if not listed:
        return None
    if sum(file.file_size for files in listed.values() for file in files) > MAX_EVIDENCE_BYTES:
        raise BadInput(
            f"The evidence is over {MAX_EVIDENCE_BYTES // MIB} MiB in all. "
            "Download each shard's from the job's page."
        )
    packed = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    try:
        with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as joined:
            _join_indexes(joined, list(listed))
            taken = {INDEX}
            for shard, files in listed.items():
                _copy_shard(joined, shard, {file.filename for file in files} - {INDEX}, taken)
    except _DAMAGE:
        packed.close()
        raise BadInput("A shard's evidence is damaged. The job's page has the others.") from None
    packed.seek(0)
    return packed


def _join_indexes(joined: ZipFile, shards: Sequence[Attempt]) -> None:
    with joined.open(INDEX, "w", force_zip64=True) as target:
        for index in filter(None, (open_evidence(shard, INDEX) for shard in shards)):
            with index:
                shutil.copyfileobj(index, target)


def _copy_shard(joined: ZipFile, shard: Attempt, members: set[str], taken: set[str]) -> None:
    with ZipFile(stored_path(shard.evidence)) as archive:
        for member in sorted(members):
            name = f"shard-{shard.shard}/{member}" if member in taken else member
            taken.add(name)
            with archive.open(member) as source, joined.open(name, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
