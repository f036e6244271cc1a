"""Reads a build that a job brings or names, stores it, and knows which commit has which."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from analysis.commits.revisions import SHORTEST_PREFIX
from analysis.errors import BadInput, CommandNeeded
from analysis.fingerprints import sha256_of
from analysis.formats.apk import Apk, read_build
from analysis.formats.r8.mapping import read_mapping
from analysis.models import Project
from scheduler.models import Build, CommitBuild, Job
from scheduler.storage.files import (
    hold_files,
    is_stored,
    store_file,
    stored_path,
    stored_size,
    why_absent,
)

BuildSource = Path | str
"""A file, or the SHA-256 of a build that the project has stored."""


@dataclass(frozen=True)
class OfferedBuild:
    sha256: str
    apk: Apk
    origin: Path | Build
    """The upload, or the stored build that was named by its hash."""
    mapping: Path | None = None

    @property
    def path(self) -> Path:
        """It may download a stored build."""
        return self.origin if isinstance(self.origin, Path) else stored_path(self.sha256)


ReadOffer = Callable[[BuildSource], OfferedBuild]


def offer_reader(project: Project) -> ReadOffer:
    """For one request, which hashes and parses each of its files only once."""
    return cache(partial(_read_offer, project))


def _read_offer(project: Project, source: BuildSource) -> OfferedBuild:
    if isinstance(source, Path):
        return OfferedBuild(sha256_of(source), read_build(source, source.name), source)
    build = project.builds.filter(sha256=source).first()
    if build is None:
        raise BadInput(f"{project} has no stored build {source}. Send the file, not its hash.")
    hold_files(filter(None, (source, build.mapping)))
    if build.removed_at or stored_size(source) != build.size_bytes:
        raise BadInput(f"{why_build_is_absent(build)} Send the file again, not its hash or commit.")
    return OfferedBuild(source, build.apk, build)


def why_build_is_absent(build: Build) -> str:
    what = f"the build {build.name} ({build.sha256[:12]})"
    if build.removed_at:
        return f"Retention removed {what} on {build.removed_at:%Y-%m-%d}."
    return why_absent(what, build.sha256)


def hold_builds(*builds: Build | None) -> bool:
    """For a job that is about to be made from stored builds. Returns whether all are there."""
    hashes = {build.sha256 for build in builds if build}
    hold_files(hashes)
    return all(map(is_stored, hashes))


def require_files(job: Job) -> None:
    """Before a job is run again or bisected: holds its builds and mocks, or says which is gone."""
    mocks = job.work.mocks
    hold_files(filter(None, (mocks, *(build.sha256 for build in job.builds))))
    gone = [why_build_is_absent(it) for it in set(job.builds) if not is_stored(it.sha256)]
    if mocks and not is_stored(mocks):
        gone.append(why_absent(f"the mocks of {job}", mocks))
    if gone:
        raise BadInput(f"{' '.join(sorted(gone))} Submit the job again, with its files.")


def with_mapping(offer: OfferedBuild, mapping: Path | None) -> OfferedBuild:
    if mapping:
        read_mapping(mapping)
    return replace(offer, mapping=mapping)


def store_build(project: Project, offer: OfferedBuild) -> Build:
    origin = offer.origin
    build = origin if isinstance(origin, Build) else _store_upload(project, offer, origin)
    if offer.mapping:
        build.mapping = sha256_of(offer.mapping)
        store_file(offer.mapping, build.mapping)
        build.save(update_fields=["mapping"])
    return build


def _store_upload(project: Project, offer: OfferedBuild, path: Path) -> Build:
    store_file(path, offer.sha256)
    Build.objects.filter(sha256=offer.sha256).exclude(removed_at=None).update(removed_at=None)
    facts = {
        "name": offer.apk.name,
        "size_bytes": path.stat().st_size,
        "apk_json": offer.apk.model_dump(mode="json"),
    }
    return project.builds.get_or_create(sha256=offer.sha256, defaults=facts)[0]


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
        raise CommandNeeded(
            f"{project} has no stored build{f' of {package}' if package else ''} for the commit "
            f"{commit}. Send the build with a job, or store it first:",
            f"pacegate submit --project {project} --store --after APK --commit {commit}",
        )
    if len(found) > 1:
        raise BadInput(
            f"{commit} names more than one stored build. Give the commit's whole hash and, if it "
            "has builds of several apps, send `after`."
        )
    for build in (found[0].app, found[0].tests):
        if build and build.removed_at:
            raise CommandNeeded(
                f"{why_build_is_absent(build)} The commit {commit} needs it. Send it with this "
                "job, or store it again:",
                f"pacegate submit --project {project} --store --after APK "
                f"{'--tests APK ' if found[0].tests else ''}--commit {commit}",
            )
    return found[0]
