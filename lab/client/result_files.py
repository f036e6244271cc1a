"""Reads the files of an import before any is sent, and sorts a folder of history by commit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from analysis.errors import BadInput
from analysis.fingerprints import sha256_of
from analysis.formats.samples.sample_file import NotSamples
from analysis.formats.samples.sides import SideSamples, read_side
from analysis.formats.text import NotText
from analysis.limits import MAX_REQUEST_FILES
from lab.client.git import GitCheckout

_MOST_FILES = (MAX_REQUEST_FILES - 1) // 2
"""Of one side. The other side and the suite go in the same request."""


@dataclass(frozen=True)
class ResultFiles:
    side: SideSamples
    paths: tuple[Path, ...]
    """Those to send."""
    left_out: dict[str, str]
    """Each other file, and why."""


def read_result_files(given: Sequence[Path], model: str = "") -> ResultFiles:
    side = read_side(given)
    if model and side.devices:
        raise BadInput(
            f"The files name their phone, {', '.join(sorted(side.devices))}. Leave out --model."
        )
    first: dict[str, Path] = {}
    left_out = dict(side.left_out)
    for name, _ in side.files:
        # Sent twice, one run would count as two rounds that agree.
        if (original := first.setdefault(sha256_of(Path(name)), Path(name))) != Path(name):
            left_out[name] = f"It is a copy of {original}."
    if len(first) > _MOST_FILES:
        raise BadInput(
            f"There are {len(first)} files of samples, and a side may have {_MOST_FILES}. "
            "Give only those of one commit. For several commits, use --history."
        )
    return ResultFiles(side, tuple(first.values()), left_out)


def check_one_side(files: ResultFiles) -> None:
    """Refuses `import before.json after.json`, which would blend a slowdown with its base."""
    words = [set(re.findall("[a-z]+", str(path).lower())) for path in files.paths]
    sides = {frozenset(found & {"before", "after"}) for found in words}
    if {frozenset({"before"}), frozenset({"after"})} <= sides:
        raise BadInput(
            "By their names, these are the files of both sides, and all would be taken as after's. "
            "Give before's with --before. If they are all after's, rename them."
        )


def read_history(
    folders: Sequence[Path], git: GitCheckout, model: str
) -> tuple[dict[str, ResultFiles], dict[str, str]]:
    """Returns each commit's files, ancestors first, and the entries that are no commit's."""
    entries: dict[str, list[Path]] = defaultdict(list)
    left_out = {}
    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"{folder} is no folder. --history takes a folder of commits' results.")
        for entry in sorted(folder.iterdir()):
            if commit := git.resolve(entry.name if entry.is_dir() else entry.stem):
                entries[commit].append(entry)
                continue
            left_out[str(entry)] = "It is named for no commit, and holds no samples."
            with suppress(NotSamples, NotText):
                read_side([entry])
                raise BadInput(
                    f"{entry} holds samples, and is named for no commit of this clone. Name it for "
                    "a hash or a tag, and run this in the app's repository, with all its history."
                )
    if not entries:
        raise BadInput("Nothing there is named for a commit. Name each entry for a hash or a tag.")
    ordered = sorted(entries, key=git.count_ancestors)
    return {commit: read_result_files(entries[commit], model) for commit in ordered}, left_out
