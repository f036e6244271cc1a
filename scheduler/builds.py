"""Reads a build that a job brings or names, stores it, and knows which commit has which."""

from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import BadInput
from analysis.fingerprints import sha256_of
from analysis.formats.apk import Apk, read_build
from analysis.formats.r8_mapping import read_mapping
from analysis.models import Project
from analysis.revisions import SHORTEST_PREFIX
from scheduler.files import store_file, stored_path
from scheduler.models import Build, CommitBuild

BuildSource = Path | str
"""A file, or the SHA-256 of a build that the project has stored."""


@dataclass(frozen=True)
class OfferedBuild:
    sha256: str
    apk: Apk
    path: Path
    mapping: Path | None = None


def read_offer(project: Project, source: BuildSource) -> OfferedBuild:
    if isinstance(source, Path):
        return OfferedBuild(sha256_of(source), read_build(source, source.name), source)
    build = project.builds.filter(sha256=source).first()
    if build is None or not stored_path(source).exists():
        raise BadInput(f"{project} has no stored build {source}. Send the file, not its hash.")
    return OfferedBuild(source, build.apk, stored_path(source))


def with_mapping(offer: OfferedBuild, mapping: Path | None) -> OfferedBuild:
    if mapping:
        read_mapping(mapping)
    return replace(offer, mapping=mapping)


def store_build(project: Project, offer: OfferedBuild) -> Build:
    store_file(offer.path, offer.sha256)
    facts = {
        "name": offer.apk.name,
        "size_bytes": offer.path.stat().st_size,
        "apk_json": offer.apk.model_dump(mode="json"),
    }
    build = project.builds.get_or_create(sha256=offer.sha256, defaults=facts)[0]
    if offer.mapping:
        build.mapping = sha256_of(offer.mapping)
        store_file(offer.mapping, build.mapping)
        build.save(update_fields=["mapping"])
    return build


def assign_build(commit: str, app: Build, tests: Build | None, *, replace: bool) -> None:
    known = app.project.commit_builds
    save = known.update_or_create if replace else known.get_or_create
    save(commit=commit, package=app.apk.package, defaults={"app": app, "tests": tests})


def build_of_commit(project: Project, commit: str, package: str | None) -> CommitBuild:
    """By its whole name, or a prefix that only it has. No `package` means its only app."""
    known = project.commit_builds.select_related("app", "tests")
    if package:
        known = known.filter(package=package)
    found = list(known.filter(commit=commit))
    if not found and len(commit) >= SHORTEST_PREFIX:
        found = list(known.filter(commit__startswith=commit)[:2])
    if not found:
        raise BadInput(
            f"{project} has no stored build{f' of {package}' if package else ''} for the commit "
            f"{commit}. Send the build with this job, or store it first: "
            f"pacegate submit --project {project} --store --after APK --commit {commit}"
        )
    if len(found) > 1:
        raise BadInput(
            f"{commit} names more than one stored build. Give the commit's whole hash and, if it "
            "has builds of several apps, send `after`."
        )
    return found[0]
