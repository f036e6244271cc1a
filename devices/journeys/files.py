"""Gives flows their files: from the suite's folder, or from the zip that came with a job."""

import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from analysis.errors import BadInput
from analysis.formats.text import decode
from analysis.formats.zips import ZIP_DAMAGE, open_zip
from analysis.limits import MAX_FLOW_CHARS
from devices.journeys.reader import ReadFile

FLOW_SUFFIXES = (".yaml", ".yml")
_MOST_BYTES = 4 * MAX_FLOW_CHARS
_HEADER = re.compile(r"""^[ \t{]*["']?(appId|url)["']?[ \t]*:""", re.MULTILINE)
_COMMANDS = re.compile(r"^---.*\n(?:[ \t]*(?:#.*)?\n)*+[ \t]*[-\[]", re.MULTILINE)
_NOT_SOURCES = {"node_modules", "build", "Pods", "vendor", "venv"}


def looks_like_flow(text: str) -> bool:
    header = _HEADER.search(text)
    return bool(header and _COMMANDS.search(text, header.end()))


def files_in_folder(folder: Path) -> ReadFile:
    root = folder.resolve()

    def read(name: str) -> str:
        try:
            path = Path(os.path.realpath(root / name))
            if not path.is_relative_to(root):
                raise BadInput(
                    f"{name} is a link that leaves the suite's folder. Copy the file in."
                )
            if not path.is_file():
                raise BadInput(f"{name} does not exist, or is not a file. Check the path.")
            with path.open("rb") as file:
                return _flow_text(file.read(_MOST_BYTES + 1), name)
        except OSError as error:
            raise BadInput(f"{name} cannot be read: {error.strerror}.") from None

    return read


def files_in(texts: Mapping[str, str]) -> ReadFile:
    def read(name: str) -> str:
        if name not in texts:
            raise _not_sent(name)
        return texts[name]

    return read


@contextmanager
def files_in_zip(path: Path) -> Iterator[ReadFile]:
    damaged = BadInput("`flows` is not a zip, or is damaged. Zip the flows again.")
    try:
        archive = open_zip(path, "`flows`")
    except ZIP_DAMAGE:
        raise damaged from None
    entries = {it.filename.replace("\\", "/").removeprefix("./"): it for it in archive.infolist()}

    def read(name: str) -> str:
        if name not in entries:
            raise _not_sent(name)
        try:
            with archive.open(entries[name]) as file:
                return _flow_text(file.read(_MOST_BYTES + 1), name)
        except ZIP_DAMAGE:
            raise damaged from None

    with archive:
        yield read


def _not_sent(name: str) -> BadInput:
    return BadInput(
        f"{name} did not come with the job. Send the flows in a zip as `flows`, with the paths "
        "that they have from the suite's folder."
    )


def _flow_text(data: bytes, name: str) -> str:
    if len(data) > _MOST_BYTES:
        raise BadInput(f"{name} has over {MAX_FLOW_CHARS:,} characters, the limit for a flow.")
    return decode(data, name)


def pack_flows(texts: Mapping[str, str], packed: Path) -> None:
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(texts):
            archive.writestr(zipfile.ZipInfo(name), texts[name])


def find_flows(folder: Path) -> Iterator[str]:
    """Yields the paths, from this folder, of the flows and sub-flows in it."""
    read = files_in_folder(folder)
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            it for it in folders if it not in _NOT_SOURCES and (it[0] != "." or "maestro" in it)
        )
        for name in sorted(it for it in names if it.lower().endswith(FLOW_SUFFIXES)):
            path = Path(parent, name).relative_to(folder).as_posix()
            try:
                if looks_like_flow(read(path)):
                    yield path
            except BadInput:
                continue
