"""The format of a backup: a tar that is written and read as a stream.

Its members are `manifest.json`, `secret-key`, `tables/NAME.jsonl.gz` and `files/SHA256`, an
empty `missing/SHA256` for each file that was not found, and last of all `seal`: a SHA-256 over the
name and the content of every other.
"""

import hashlib
import io
import re
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from analysis.errors import BadInput
from analysis.values import Value

FORMAT = 1
MANIFEST = "manifest.json"
SECRET_KEY = "secret-key"
TABLE = re.compile(r"tables/(\w+)\.jsonl\.gz")
FILE = re.compile(r"files/([0-9a-f]{64})")
MISSING = "missing/"

_CHECKSUM = "seal"
_MAX_METADATA_BYTES = 2**20


class _ManifestHeader(Value):
    """The part of a manifest that every format has."""

    format: int
    release: str


class Manifest(_ManifestHeader):
    created_at: datetime
    migrations: tuple[tuple[str, str], ...]
    """The app and name of each that the database had applied. They give the tables' shape."""
    rows: dict[str, int]
    """By table."""


@dataclass(frozen=True)
class Backup:
    """An archive whose checksum has been verified."""

    path: Path
    manifest: Manifest
    secret_key: str
    files: int
    missing: frozenset[str]
    """The files that the lab had lost when it was saved."""
    damaged: frozenset[str]
    """The files whose content did not have their SHA-256 even then."""

    def __str__(self) -> str:
        rows, moment = sum(self.manifest.rows.values()), self.manifest.created_at
        return f"{rows:,} rows and {self.files:,} files, as of {moment:%Y-%m-%d %H:%M} UTC"

    def document(self) -> dict[str, object]:
        facts = self.manifest.model_dump(mode="json", exclude={"migrations"})
        lost = {"missing": sorted(self.missing), "damaged": sorted(self.damaged)}
        return {"path": str(self.path), **facts, "files": self.files, **lost}


@contextmanager
def open_writer(file: IO[bytes]) -> Iterator[Callable[[str, IO[bytes]], str]]:
    """Yields `add(name, content)`, which returns the content's SHA-256."""
    checksum = hashlib.sha256()
    with tarfile.open(fileobj=file, mode="w") as tar:

        def add(name: str, content: IO[bytes]) -> str:
            sha256 = _sha256_of(content)
            checksum.update(f"{sha256} {name}\n".encode())
            member = tarfile.TarInfo(name)
            member.size, member.mtime, member.mode = content.tell(), int(time.time()), 0o600
            content.seek(0)
            tar.addfile(member, content)
            _forget_members(tar)
            return sha256

        yield add
        add(_CHECKSUM, io.BytesIO(checksum.hexdigest().encode()))


def members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(path, mode="r:") as tar:
        while member := tar.next():
            content = tar.extractfile(member) if member.isreg() else None
            yield member.name, content or io.BytesIO()
            _forget_members(tar)


def verify(path: Path) -> Backup:
    try:
        return _verify(path)
    except (tarfile.TarError, ValidationError, UnicodeDecodeError) as error:
        raise _damaged(path) from error
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _verify(path: Path) -> Backup:
    contents = members(path)
    checksum = hashlib.sha256()
    metadata: dict[str, bytes] = {}
    files, missing, damaged = 0, set(), set()
    for name, content in contents:
        if name in (MANIFEST, SECRET_KEY, _CHECKSUM):
            metadata[name] = content.read(_MAX_METADATA_BYTES)
            content.seek(0)
        if MANIFEST not in metadata or name == _CHECKSUM:
            break
        if name == MANIFEST:
            _check_format(path, _ManifestHeader.model_validate_json(metadata[name]))
        sha256 = _sha256_of(content)
        checksum.update(f"{sha256} {name}\n".encode(errors="replace"))
        if file := FILE.fullmatch(name):
            files += 1
            damaged |= {file[1]} - {sha256}
        elif name.startswith(MISSING):
            missing.add(name.removeprefix(MISSING))
    if (
        metadata.get(_CHECKSUM) != checksum.hexdigest().encode()
        or len(metadata) < 3
        or next(contents, None)
    ):
        raise _damaged(path)
    manifest = Manifest.model_validate_json(metadata[MANIFEST])
    key = metadata[SECRET_KEY].decode()
    return Backup(path, manifest, key, files, frozenset(missing), frozenset(damaged))


def _check_format(path: Path, found: _ManifestHeader) -> None:
    if found.format > FORMAT:
        raise BadInput(
            f"{path} has backup format {found.format}, and this Pacegate reads up to {FORMAT}. "
            f"Restore it with Pacegate {found.release} or later."
        )


def _damaged(path: Path) -> BadInput:
    return BadInput(
        f"{path} is damaged, cut short or not a Pacegate backup. Nothing was changed. "
        "Copy it again, unpack it if it was compressed, or use another backup."
    )


def _sha256_of(content: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := content.read(2**20):
        digest.update(chunk)
    return digest.hexdigest()


def _forget_members(tar: tarfile.TarFile) -> None:
    """Frees tarfile's list of members, which before Python 3.13 grows with every file."""
    tar.members.clear()  # type: ignore[attr-defined]
