"""Gathers the field samples of files and folders into the two sides of a comparison."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from analysis.errors import BadInput
from analysis.field.comparison import FieldSeries, FieldSide, Stratum
from analysis.field.files import FieldFile, read_field_file
from analysis.field.samples import FieldSample, baseline_flags
from analysis.field.sketch import LatencySketch
from analysis.formats.samples.sample_file import NotSamples
from analysis.formats.samples.sides import files_in
from analysis.formats.text import NotText, read_bytes
from analysis.limits import MAX_METRICS_PER_FILE

_MOST_NAMED = 5


class SideChoice(NamedTuple):
    path: Path
    version: str | None = None


def read_field_sides(
    before: SideChoice, after: SideChoice, flag: str | None = None
) -> tuple[FieldSide, FieldSide, list[str]]:
    """Returns before, after and any warnings. With a flag, before has it off and after on."""
    first = read_field_path(before.path)
    is_one = after.path.exists() and before.path.samefile(after.path)
    picks_versions = before.version and after.version and before.version != after.version
    if is_one and not (flag or picks_versions):
        raise BadInput(
            f"Both sides are the same, {after.path}. Give before's samples, then after's, or pick "
            "them with --flag, or with --before-version and --after-version."
        )
    second = first if is_one else read_field_path(after.path)
    chosen = _chosen(first, before, flag, on=False), _chosen(second, after, flag, on=True)
    if flag:
        wanted = baseline_flags(flag, Counter(it.flags for side in chosen for it in side))
        chosen = [it for it in chosen[0] if it.flags in wanted], chosen[1]
    warnings = [*first.left_out, *second.left_out]
    for choice, samples in zip((before, after), chosen, strict=True):
        warnings += _doubts(choice.path, samples, flag)
    by_version = bool(flag) and not picks_versions
    sides = [side_of(samples, by_version=by_version) for samples in chosen]
    _check_units([*sides[0], *sides[1]])
    return sides[0], sides[1], list(dict.fromkeys(warnings))


def _chosen(file: FieldFile, choice: SideChoice, flag: str | None, on: bool) -> list[FieldSample]:
    samples = [it for it in file.samples if choice.version in (None, it.version)]
    if not samples:
        known = _listed(it.version for it in file.samples)
        raise BadInput(f"{choice.path} has no version {choice.version}. Its versions: {known}.")
    chosen = [it for it in samples if not flag or (flag in it.flags) == on]
    if not chosen:
        known = _listed(name for it in samples for name in it.flags)
        raise BadInput(
            f"{choice.path} has no samples with {flag} {'on' if on else 'off'}. Its flags: {known}."
        )
    return chosen


def _doubts(path: Path, samples: list[FieldSample], flag: str | None) -> Iterator[str]:
    if not flag and len(versions := {it.version for it in samples}) > 1:
        yield (
            f"{path} holds several versions, which are pooled: {_listed(versions)}. To pick one, "
            "use --before-version or --after-version."
        )
    if not any(it.device_model for it in samples):
        yield f"{path} gives no device_model, so a change in the mix of phones can look slower."
    if not any(it.install for it in samples):
        yield f"{path} gives no install, so each sample is taken to come from another user."


def _check_units(every: Iterable[FieldSeries]) -> None:
    units: dict[tuple[str, str], str] = {}
    for scenario, metric, unit in every:
        if (first := units.setdefault((scenario, metric), unit)) != unit:
            raise BadInput(
                f"{metric} of {scenario} has mixed units: {first or 'none'} and {unit or 'none'}. "
                "Give all its values one unit."
            )


def _listed(names: Iterable[str]) -> str:
    found = sorted(set(names) - {""})
    return ", ".join(found[:_MOST_NAMED]) + (", …" if found[_MOST_NAMED:] else "") or "none"


def read_field_path(path: Path) -> FieldFile:
    """Reads a file, or each file of samples in a folder. One of another kind is skipped."""
    if not path.is_dir():
        return read_field_file(read_bytes(path), str(path), with_times=False)
    samples: list[FieldSample] = []
    notes: list[str] = []
    for file in files_in([path]):
        if not isinstance(file, Path) or file.name.startswith("."):
            continue
        try:
            found = read_field_file(read_bytes(file), str(file), with_times=False)
        except (NotSamples, NotText):
            # A file that is named as samples, and skipped, could be the one with the slowdown.
            if file.suffix.lower() in (".csv", ".tsv", ".jsonl"):
                raise
            notes.append(f"Skipped as not field samples: {file}.")
        else:
            samples += found.samples
            notes += found.left_out
    if not samples:
        raise BadInput(f"There is no file of field samples in {path}. Give CSV or telemetry.")
    return FieldFile(samples, tuple(notes))


def side_of(samples: Iterable[FieldSample], *, by_version: bool = False) -> FieldSide:
    """Sketches samples by series and stratum. `by_version` compares each version with itself."""
    side: dict[FieldSeries, dict[Stratum, LatencySketch]] = {}
    for it in samples:
        series = FieldSeries(it.scenario, it.metric, it.unit)
        if series not in side and len(side) == MAX_METRICS_PER_FILE:
            raise BadInput(
                f"There are more than {MAX_METRICS_PER_FILE:,} scenarios and metrics on one side. "
                "Take ids and times out of the names."
            )
        stratum = Stratum(it.device_model, it.os_version, it.version if by_version else "")
        side.setdefault(series, defaultdict(LatencySketch))[stratum].add(it.value, it.install)
    return {series: dict(strata) for series, strata in side.items()}
