"""Packs mock files into one bundle: checked, self-contained, and the same for the same files."""

import io
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from analysis.errors import BadInput
from analysis.formats.text import decode, parse_json, read_bytes, unpack
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_MOCK_BYTES, MAX_MOCK_FILES, MIB
from analysis.values import Value
from devices.mock.checks import check_mock, first_problem
from devices.mock.har import find_entries, read_entries
from devices.mock.server import Mock
from devices.mock.wiremock import BodyFiles, find_stubs, read_stub

ZIP_MAGIC = b"PK\x03\x04"
VERSION_KEY = "pacegate_mocks"

Warn = Callable[[str], None]


class Bundle(Value):
    pacegate_mocks: Literal[1]
    mocks: tuple[Mock, ...]
    """In the order in which the server tries them."""


def _ignore(warning: str) -> None:
    pass


def pack_mocks(paths: Sequence[Path], warn: Warn = _ignore) -> bytes:
    """Reads HAR files, WireMock mappings, folders and zips of them, and bundles."""
    reader = _MockFileReader(warn)
    mocks: list[Mock] = []
    for path in paths:
        found = reader.read(path)
        if not found:
            raise BadInput(f"{path} holds no mocks. Give a HAR file or WireMock mappings.")
        mocks += found
    return _pack(mocks)


def with_stubs(bundle: bytes | None, stubs: Sequence[Mapping[str, object]], source: str) -> bytes:
    """Adds stubs that were written in a suite. Being the newest, they win a tie."""

    def refuse(name: str, stub: str) -> bytes:
        raise BadInput(f"{stub}: bodyFileName needs a mappings folder. Use body or jsonBody here.")

    packed = [] if bundle is None else _read_document(_parse(bundle, source), source, refuse)
    return _pack([*packed, *_read_stubs(stubs, source, refuse)])


def describe_mocks(data: bytes, source: str, warn: Warn = _ignore) -> tuple[str, int] | None:
    """Returns the format and the number of responses, or None if the data is not mocks."""
    if data.startswith(ZIP_MAGIC):
        if not _is_wiremock_zip(data, source):
            return None
        return "wiremock", _count(_MockFileReader(warn).read_zip(data, source))
    try:
        document = _parse(data, source)
    except BadInput:
        return None
    kind = _format(document)
    if kind is None:
        return None
    return kind, _count(_read_document(document, source, lambda name, stub: b"", warn))


def _count(mocks: Iterable[Mock]) -> int:
    return sum(len(mock.responses) for mock in mocks)


def _pack(oldest_first: list[Mock]) -> bytes:
    # As in WireMock: the lowest priority number wins, and then the newest.
    newest_first = reversed(oldest_first)
    ranked = sorted(newest_first, key=lambda mock: mock.priority)
    bundle = Bundle(pacegate_mocks=1, mocks=tuple(ranked))
    return bundle.model_dump_json(exclude_defaults=True).encode()


def _parse(data: bytes, source: str) -> object:
    return parse_json(decode(data, source), source)


def _format(document: object) -> str | None:
    if isinstance(document, dict) and VERSION_KEY in document:
        return "bundle"
    if find_entries(document) is not None:
        return "har"
    return None if find_stubs(document) is None else "wiremock"


def _read_document(
    document: object, source: str, body_files: BodyFiles, warn: Warn = _ignore
) -> list[Mock]:
    """Returns the mocks of one file, oldest first."""
    if (stubs := find_stubs(document)) is not None:
        return _read_stubs(stubs, source, body_files)
    if (entries := find_entries(document)) is not None:
        return read_entries(entries, source, warn)
    if _format(document) is None:
        raise BadInput(
            f'{source} is neither a HAR file (with "log" and "entries") '
            'nor WireMock mappings (with "request" or "mappings").'
        )
    try:
        return _checked(reversed(Bundle.model_validate(document).mocks))
    except ValidationError as error:
        raise BadInput(
            f"{source} is damaged, or was packed by a newer Pacegate ({first_problem(error)})."
        ) from None


def _read_stubs(stubs: Sequence[object], source: str, body_files: BodyFiles) -> list[Mock]:
    return _checked(
        read_stub(stub, f"{source}, stub {number}", body_files)
        for number, stub in enumerate(stubs, 1)
    )


def _checked(mocks: Iterable[Mock]) -> list[Mock]:
    checked = list(mocks)
    for mock in checked:
        check_mock(mock)
    return checked


def _is_wiremock_zip(data: bytes, source: str) -> bool:
    try:
        names = open_zip(io.BytesIO(data), source).namelist()
    except ZIP_DAMAGE:
        return False
    is_apk = "AndroidManifest.xml" in names
    return not is_apk and any("mappings" in name.split("/")[:2] for name in names)


class _MockFileReader:
    """Reads from disk, up to a total size. Files go by names that hold on any machine."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self.room_bytes = MAX_MOCK_BYTES

    def read(self, path: Path) -> list[Mock]:
        if path.is_dir():
            return self._read_folder(path.resolve(), path.resolve().name)
        data = self._load(path)
        if data.startswith(ZIP_MAGIC):
            return self.read_zip(data, path.name)
        return self._read_file(data, path.resolve(), path.name)

    def read_zip(self, data: bytes, source: str) -> list[Mock]:
        with tempfile.TemporaryDirectory(prefix="pacegate-mocks-") as scratch:
            folder = Path(scratch).resolve()
            _unzip(data, source, folder)
            return self._read_folder(folder, source, boundary=folder)

    def _read_folder(self, folder: Path, source: str, boundary: Path | None = None) -> list[Mock]:
        mocks = []
        start = folder / "mappings" if (folder / "mappings").is_dir() else folder
        for path in sorted({*start.rglob("*"), *folder.glob("*.har")}):
            relative = path.relative_to(folder)
            # Skips __files, and what macOS and editors leave behind: __MACOSX and dot files.
            hidden = any(part.startswith((".", "__")) for part in relative.parts)
            if not hidden and path.suffix.lower() in (".json", ".har") and path.is_file():
                name = f"{source}/{relative.as_posix()}"
                mocks += self._read_file(self._load(path), path, name, boundary)
        return mocks

    def _read_file(
        self, data: bytes, path: Path, source: str, boundary: Path | None = None
    ) -> list[Mock]:
        roots = [folder.parent for folder in path.parents if folder.name == "mappings"]
        root = next(
            (r for r in roots if boundary is None or r.is_relative_to(boundary)), path.parent
        )
        files = (root / "__files").resolve()

        def body_file(name: str, stub: str) -> bytes:
            try:
                found = (files / name.lstrip("/")).resolve(strict=True)
            except (OSError, ValueError, RuntimeError):
                found = files
            if not found.is_relative_to(files) or not found.is_file():
                raise BadInput(
                    f"{stub}: bodyFileName {name} is not a file inside __files. "
                    "Put it there, with __files next to the mappings folder."
                )
            self._spend(found.stat().st_size, name)
            return found.read_bytes()

        return _read_document(_parse(data, source), source, body_file, self._warn)

    def _load(self, path: Path) -> bytes:
        data = unpack(read_bytes(path), path.name)
        self._spend(len(data), path.name)
        return data

    def _spend(self, size_bytes: int, source: str) -> None:
        self.room_bytes -= size_bytes
        if self.room_bytes < 0:
            raise BadInput(
                f"With {source}, the mocks are over {MAX_MOCK_BYTES // MIB} MiB. "
                "Keep only what the scenarios ask for."
            )


def _unzip(data: bytes, source: str, folder: Path) -> None:
    try:
        with open_zip(io.BytesIO(data), source) as archive:
            members = archive.infolist()
            size_bytes = sum(member.file_size for member in members)
            if size_bytes > MAX_MOCK_BYTES or len(members) > MAX_MOCK_FILES:
                raise BadInput(
                    f"{source} unpacks to over {MAX_MOCK_BYTES // MIB} MiB or "
                    f"{MAX_MOCK_FILES:,} files. Keep only what the scenarios ask for."
                )
            for member in members:
                # Windows PowerShell writes backslashes.
                member.filename = member.filename.replace("\\", "/")
                # extract() drops ".." and roots from names, and makes no links.
                archive.extract(member, folder)
    except ZIP_DAMAGE as error:
        raise BadInput(f"{source} cannot be unzipped: {error}. Zip the folder again.") from None
