"""SHA-256 fingerprints of files, and of JSON values whatever the order of their keys."""

import hashlib
import json
from pathlib import Path


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_sha256(path: Path, sha256: str) -> bool:
    """Whether a file exists and has this digest."""
    try:
        return sha256_of(path) == sha256
    except FileNotFoundError:
        return False
