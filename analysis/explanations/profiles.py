"""Blames the simpleperf profiles in a scenario's evidence."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from analysis.blame.call_stacks.profiles.ranking import blame_profiles
from analysis.blame.call_stacks.profiles.table import ProfiledSide
from analysis.blame.findings import Blame
from analysis.errors import BadInput
from analysis.explanations.blocks import PROFILE_SUFFIX, TELEMETRY, BlockEntry
from analysis.explanations.evidence import EvidenceFiles
from analysis.formats.r8 import mapping
from analysis.formats.simpleperf.reader import (
    Intervals,
    SimpleperfProfile,
    read_profile,
    split_profile,
)
from analysis.formats.telemetry import read_telemetry
from analysis.stats.samples import Side


def blame_methods(
    files: EvidenceFiles,
    blocks: Mapping[Side, Sequence[BlockEntry]],
    mappings: Mapping[Side, mapping.Mapping],
) -> tuple[Blame | None, list[str]]:
    """Returns the blame, if both sides have profiles, and why any profile was left out."""
    sides, failures = {side: ProfiledSide(mappings.get(side)) for side in Side}, []
    for side, profiled in sides.items():
        for block in blocks[side]:
            try:
                for path in files.paths(block, PROFILE_SUFFIX):
                    for profile in _iterations(files, block, path):
                        profiled.add(profile)
            except BadInput as error:
                failures.append(str(error))
    if not all(profiled.iterations for profiled in sides.values()):
        return None, failures
    try:
        return blame_profiles(sides[Side.BEFORE], sides[Side.AFTER]), failures
    except BadInput as error:
        return None, [*failures, str(error)]


def _iterations(files: EvidenceFiles, block: BlockEntry, path: str) -> list[SimpleperfProfile]:
    """Returns the profile, or where the harness timed iterations, its part within each of them."""
    if not (timed := _timed_intervals(files, block)):
        return [read_profile(files.read(path), path)]
    found = [it for it in split_profile(files.read(path), path, timed) if it.times_ms]
    if not found:
        raise BadInput(
            f"{path} has no samples within the scenario's iterations. Time them with "
            "System.nanoTime, as the harness does."
        )
    return found


def _timed_intervals(files: EvidenceFiles, block: BlockEntry) -> Sequence[Intervals]:
    """Returns each measured iteration's times. Of several scenarios, the nth runs go together."""
    iterations: dict[int, list[tuple[int, int]]] = defaultdict(list)
    runs: Counter[str] = Counter()
    for path in files.paths(block, f"/{TELEMETRY}"):
        for line in read_telemetry(files.read(path), path).iterations:
            if line.is_sample:
                iterations[runs[line.name]].append((line.start_ns or 0, line.end_ns or 0))
                runs[line.name] += 1
    return list(iterations.values())[: block.iterations]
