"""Reads a build that a job brings or names, and stores it once the job is accepted."""

from dataclasses import dataclass
from pathlib import Path

from analysis.errors import BadInput
from analysis.formats.apk import Apk, read_build
from analysis.models import Project
from scheduler.files import sha256_of, store_file, stored_path
from scheduler.models import Build

BuildSource = Path | str
"""A file, or the SHA-256 of a build that the project has stored."""


@dataclass(frozen=True)
class OfferedBuild:
    sha256: str
    apk: Apk
    path: Path


def read_offer(project: Project, source: BuildSource) -> OfferedBuild:
    if isinstance(source, Path):
        return OfferedBuild(sha256_of(source), read_build(source, source.name), source)
    build = project.builds.filter(sha256=source).first()
    if build is None or not stored_path(source).exists():
        raise BadInput(f"{project} has no stored build {source}. Send the file, not its hash.")
    return OfferedBuild(source, build.apk, stored_path(source))


def store_build(project: Project, offer: OfferedBuild) -> Build:
    store_file(offer.path, offer.sha256)
    facts = {
        "name": offer.apk.name,
        "size_bytes": offer.path.stat().st_size,
        "apk_json": offer.apk.model_dump(mode="json"),
    }
    return project.builds.get_or_create(sha256=offer.sha256, defaults=facts)[0]
