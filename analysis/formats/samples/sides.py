"""Merges a file, a folder or several uploads into the samples of one side."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from analysis.errors import BadInput
from analysis.formats.samples.reader import KNOWN_FORMATS, read_samples
from analysis.formats.samples.sample_file import (
    AssumedDecimal,
    Collector,
    NotSamples,
    SampleFile,
    SampleFormat,
)
from analysis.formats.text import NotText, read_bytes
from analysis.limits import MAX_FILES_PER_SIDE
from analysis.stats.comparison import Unjudged
from analysis.stats.samples import Samples
from analysis.values import Value

Upload = tuple[str, bytes]
"""A file's name and content."""

# Skipped unread: evidence can be huge, and a table in Markdown can look like a faulty CSV.
_OTHER_SUFFIXES = (".perfetto-trace", ".pftrace", ".trace", ".mp4", ".png", ".apk", ".log", ".md")
_NAMED_WHEN_SKIPPED = 3


class SideSamples(Value):
    samples: tuple[Samples, ...]
    warnings: tuple[str, ...] = ()
    devices: frozenset[str] = frozenset()
    """The phones that the files name."""
    assumed_decimals: tuple[AssumedDecimal, ...] = ()
    suppressed: frozenset[str] = frozenset()
    unjudged: tuple[Unjudged, ...] = ()
    files: tuple[tuple[str, tuple[Samples, ...]], ...] = ()
    """Each file's name, and its share of the samples."""
    left_out: tuple[tuple[str, str], ...] = ()
    """Each other file's name, and why it gave none."""


def read_side(inputs: Iterable[Path | Upload]) -> SideSamples:
    """Reads one side. Of several files, one of another kind is skipped; a faulty one never is."""
    given = list(inputs)
    is_one_file = len(given) == 1 and not (isinstance(given[0], Path) and given[0].is_dir())
    files: list[tuple[str, SampleFile]] = []
    skipped = {}
    for entry in files_in(given):
        name = _name(entry)
        try:
            file = read_samples(_content(entry), name) if is_one_file else _read_if_samples(entry)
        except (NotSamples, NotText) as error:
            if is_one_file:
                raise
            skipped[name] = str(error)
        else:
            files.append((name, file))
    if not files:
        place = ", ".join(map(_name, given)) or "the upload"
        raise NotSamples(f"There is no file of samples in {place}. Give {KNOWN_FORMATS}.")
    warnings = [warning for _, file in files for warning in file.warnings]
    files = list(_with_tests_apart(files))
    by_file = tuple((name, file.samples) for name, file in files)
    return SideSamples(
        samples=_as_rounds(by_file),
        files=by_file,
        suppressed=frozenset(error for _, file in files for error in file.suppressed),
        unjudged=tuple(gap for _, file in files for gap in file.unjudged),
        warnings=(*warnings, *_skipped_warning(list(skipped))),
        left_out=tuple(skipped.items()),
        devices=frozenset(file.device for _, file in files if file.device),
        assumed_decimals=tuple(it for _, file in files for it in file.assumed_decimals),
    )


def files_in(given: list[Path | Upload]) -> list[Path | Upload]:
    entries: list[Path | Upload] = []
    for item in given:
        for entry in item.rglob("*") if isinstance(item, Path) and item.is_dir() else [item]:
            if entry is item or (isinstance(entry, Path) and entry.is_file()):
                entries.append(entry)
            if len(entries) > MAX_FILES_PER_SIDE:
                raise BadInput(
                    f"{_name(item)} makes more than {MAX_FILES_PER_SIDE:,} files on one side. "
                    "Give a folder that holds only the results."
                )
    return sorted(entries, key=_natural_order)


def _natural_order(entry: Path | Upload) -> str:
    """Returns a sort key that puts run2 before run10, so that the rounds of two sides pair up."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), _name(entry))


def _name(entry: Path | Upload) -> str:
    return str(entry) if isinstance(entry, Path) else entry[0]


def _content(entry: Path | Upload) -> bytes:
    return read_bytes(entry) if isinstance(entry, Path) else entry[1]


def _read_if_samples(entry: Path | Upload) -> SampleFile:
    path = PurePath(_name(entry))
    if path.name.startswith(".") or path.suffix in _OTHER_SUFFIXES:
        raise NotSamples("By its name, it is hidden or holds no samples, so it was not read.")
    data = _content(entry)
    # An empty results file is a benchmark that died. An empty log or marker is nothing.
    if not data.strip() and path.suffix in ("", ".txt"):
        raise NotSamples("It is empty.")
    return read_samples(data, _name(entry))


def _with_tests_apart(files: list[tuple[str, SampleFile]]) -> Iterator[tuple[str, SampleFile]]:
    """Renames scenarios that share a name and are not one.

    Flashlight files with different titles are different tests, each named for its file. Where the
    files come from several models of phone, each model's scenarios are its own.
    """
    titles = {file.title for _, file in files if file.format is SampleFormat.FLASHLIGHT}
    has_models = len({file.device for _, file in files if file.device}) > 1
    for name, file in files:
        is_titled = file.format is SampleFormat.FLASHLIGHT and len(titles) > 1
        title = PurePath(name).stem if is_titled else ""
        model = f"[{file.device}]" if has_models and file.device else ""
        parts = {
            part: tuple(
                it.model_copy(update={"scenario": (title or it.scenario) + model})
                for it in getattr(file, part)
            )
            for part in ("samples", "unjudged")
        }
        yield name, file.model_copy(update=parts)


def _as_rounds(files: Iterable[tuple[str, tuple[Samples, ...]]]) -> tuple[Samples, ...]:
    """Merges files. A block keeps its round, unless an earlier file took it: then it comes last."""
    merged = Collector()
    taken: dict[tuple[str, str], set[int]] = defaultdict(set)
    for name, blocks in files:
        for block in blocks:
            rounds = taken[block.scenario, block.metric]
            round = max(rounds) + 1 if block.round in rounds else block.round
            rounds.add(round)
            names = block.scenario, block.metric, block.unit
            merged.add(
                name, *names, block.values, round=round, explains=block.explains, lost=block.lost
            )
    return merged.samples()


def _skipped_warning(names: list[str]) -> tuple[str, ...]:
    if not names:
        return ()
    unnamed = len(names) - _NAMED_WHEN_SKIPPED
    rest = f" and {unnamed} more" if unnamed > 0 else ""
    named = ", ".join(PurePath(name).name for name in names[:_NAMED_WHEN_SKIPPED])
    return (f"Skipped as not samples: {named}{rest}.",)
