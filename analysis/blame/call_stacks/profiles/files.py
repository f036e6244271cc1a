"""Reads one side of a blame from a simpleperf profile, or from a folder of them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from analysis.blame.call_stacks.profiles.table import ProfiledSide
from analysis.errors import BadInput
from analysis.formats.r8.mapping import Mapping
from analysis.formats.simpleperf.reader import is_profile, is_raw_recording, read_profile
from analysis.formats.text import read_bytes
from analysis.traces.readers.iterations import files_in

_HEAD_BYTES = 4096


def profile_files(path: Path) -> list[Path]:
    """Returns a side's profiles. A raw recording counts only where none was converted."""
    heads = {file: _head(file) for file in (files_in(path) if path.is_dir() else [path])}
    reports = [file for file, head in heads.items() if is_profile(head)]
    return reports or [file for file, head in heads.items() if is_raw_recording(head)]


def read_profiles(path: Path, mapping: Mapping | None, warn: Callable[[str], None]) -> ProfiledSide:
    """Reads each profile as an iteration. A file named like them is one too, however damaged."""
    found = profile_files(path)
    if not found:
        raise BadInput(f"There is no simpleperf profile in {path}. Give profiles for both sides.")
    suffixes, side = {file.suffix for file in found}, ProfiledSide(mapping)
    for file in files_in(path) if path.is_dir() else found:
        if file in found or file.suffix in suffixes:
            side.add(read_profile(read_bytes(file), str(file)))
        elif not is_raw_recording(_head(file)):
            warn(f"{file} is not a simpleperf profile, and was skipped.")
    return side


def _head(path: Path) -> bytes:
    """Returns nothing for a pipe, which cannot be read twice."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEAD_BYTES)
    return b""
