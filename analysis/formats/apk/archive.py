"""Opens a build's zip within bounds, and says what a file is when it is not one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from analysis.errors import BadInput
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_BUILD_BYTES

MANIFEST = "AndroidManifest.xml"
CHUNK_BYTES = 1 << 20
WHERE_APKS_ARE = "Gradle writes APKs under build/outputs/apk/."


@contextmanager
def open_archive(path: Path, name: str) -> Iterator[ZipFile]:
    start = _first_bytes(path, name)
    try:
        archive = open_zip(path, name)
    except ZIP_DAMAGE:
        raise BadInput(_why_not_a_zip(start, name)) from None
    with archive:
        check_unpacked_size(unpacked_bytes(archive), name)
        if "BundleConfig.pb" in archive.namelist():
            raise BadInput(
                f"{name} is an app bundle, which a phone cannot install. Make an APK with "
                "`bundletool build-apks --mode=universal --bundle=app.aab --output=app.apks`, "
                "and pass app.apks."
            )
        yield archive


def unpacked_bytes(archive: ZipFile) -> int:
    return sum(entry.file_size for entry in archive.infolist())


def check_unpacked_size(size_bytes: int, name: str) -> None:
    if size_bytes > MAX_BUILD_BYTES:
        raise BadInput(
            f"{name} unpacks to over {MAX_BUILD_BYTES >> 30} GB, more than any app does. "
            "Check that it is the right file."
        )


def chunks_of(archive: ZipFile, entry: ZipInfo, name: str) -> Iterator[bytes]:
    """An entry's content, never more than its declared size, checked against its CRC."""
    try:
        with archive.open(entry) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
    except ZIP_DAMAGE:
        raise damaged(name, f"its entry {entry.filename!r} cannot be unpacked") from None


def read_entry(archive: ZipFile, entry: ZipInfo, name: str, max_bytes: int) -> bytes:
    if entry.file_size > max_bytes:
        raise damaged(name, f"its entry {entry.filename!r} is over {max_bytes >> 20} MB")
    return b"".join(chunks_of(archive, entry, name))


def damaged(name: str, finding: str) -> BadInput:
    return BadInput(f"{name} is damaged: {finding}. Build or download it again.")


def _first_bytes(path: Path, name: str) -> bytes:
    if path.is_dir():
        raise BadInput(f"{name} is a folder, not an APK. Name the APK in it, or zip its splits.")
    if path.exists() and not path.is_file():
        raise BadInput(f"{name} is not a regular file. Save the APK to a file, and name that.")
    try:
        with path.open("rb") as file:
            return file.read(512)
    except FileNotFoundError:
        raise BadInput(f"{name} does not exist. {WHERE_APKS_ARE}") from None
    except OSError as error:
        raise BadInput(f"{name} cannot be read: {error.strerror}. Check its path.") from None


def _why_not_a_zip(start: bytes, name: str) -> str:
    if not start:
        return f"{name} is empty. Check the step that builds or downloads it."
    if start.startswith(b"PK\x03\x04"):
        return f"{name} is truncated: the end of the APK is missing. Build or download it again."
    if start.startswith(b"version https://git-lfs"):
        return f"{name} is a Git LFS pointer, not an APK. Fetch the file with `git lfs pull`."
    if any(tag in start.lower() for tag in (b"<!doctype html", b"<html")):
        return (
            f"{name} is an HTML page, not an APK: probably the error or login page of a download. "
            "Check its address and credentials."
        )
    return f"{name} is not an APK. {WHERE_APKS_ARE}"
