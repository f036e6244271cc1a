"""Reads an attempt's evidence, as a folder or as a zip. A zip is untrusted, so all is bounded."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from analysis.errors import BadInput
from analysis.explanations.blocks import INDEX, BlockEntry
from analysis.formats.records import read_record
from analysis.formats.text import GZIP_MAGIC, decode, parse_json_lines, read_bytes
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_EVIDENCE_BLOCKS, MAX_EVIDENCE_BYTES, MAX_TEXT_BYTES, MIB

_TOO_LARGE = f"The evidence is over {MAX_EVIDENCE_BYTES // MIB} MiB, the limit."


class EvidenceFiles:
    """An attempt's files. Only listed paths can be read, so the index cannot point outside."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes]) -> None:
        self._read = read
        self._bytes_left = MAX_EVIDENCE_BYTES
        self._folders: dict[str, list[str]] = defaultdict(list)
        for path in sorted(paths):
            self._folders[posixpath.dirname(path)].append(path)

    def blocks(self) -> list[BlockEntry]:
        """Returns the blocks that counted."""
        if INDEX not in self._folders[""]:
            return []
        lines = parse_json_lines(decode(self.read(INDEX), INDEX), INDEX)
        blocks = [
            read_record(BlockEntry, line, f"{INDEX}, line {number}")
            for number, line in islice(lines, MAX_EVIDENCE_BLOCKS + 1)
        ]
        if len(blocks) > MAX_EVIDENCE_BLOCKS:
            raise BadInput(f"{INDEX} lists more than {MAX_EVIDENCE_BLOCKS:,} blocks, the limit.")
        return [block for block in blocks if block.counted]

    def paths(self, block: BlockEntry, ending: str) -> list[str]:
        return [path for path in self._folders[block.folder] if path.endswith(ending)]

    def read(self, path: str) -> bytes:
        if self._bytes_left < 0:
            raise BadInput(_TOO_LARGE)
        data = self._read(path)
        self._bytes_left -= len(data)
        if data.startswith(GZIP_MAGIC):
            # The readers would unpack it, beyond what is counted here.
            raise BadInput(f"{path} is gzipped. Write it uncompressed.")
        return data


@contextmanager
def open_evidence(path: Path) -> Iterator[EvidenceFiles]:
    if path.is_dir():
        files = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        yield EvidenceFiles(files, lambda name: read_bytes(path / name))
        return
    try:
        archive = open_zip(path, "The evidence")
    except ZIP_DAMAGE:
        raise BadInput("The evidence is missing, or is not a sound zip file.") from None
    with archive:
        yield EvidenceFiles(archive.namelist(), lambda name: _unpacked(archive, name))


def unpack_evidence(packed: IO[bytes], folder: Path) -> None:
    """Extracts a zip. zipfile keeps each member within the folder, and within its declared size."""
    try:
        with open_zip(packed, "The evidence") as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_EVIDENCE_BYTES:
                raise BadInput(_TOO_LARGE)
            archive.extractall(folder)
    except ZIP_DAMAGE as error:
        raise BadInput(f"The evidence cannot be unpacked: {error}.") from None


def _unpacked(archive: ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.file_size > MAX_TEXT_BYTES:
        raise BadInput(f"{name} is over {MAX_TEXT_BYTES // MIB} MiB, the limit for one file.")
    try:
        with archive.open(entry) as stream:
            return stream.read(entry.file_size)
    except ZIP_DAMAGE:
        raise BadInput(f"{name} is damaged, and cannot be unpacked.") from None
