"""Blames the simpleperf profiles in a scenario's evidence."""

from collections.abc import Mapping, Sequence

from analysis.blame.call_stacks.profiles.ranking import blame_profiles
from analysis.blame.call_stacks.profiles.table import ProfiledSide
from analysis.blame.findings import Blame
from analysis.errors import BadInput
from analysis.explanations.blocks import PROFILE_SUFFIX, BlockEntry
from analysis.explanations.evidence import EvidenceFiles
from analysis.formats.r8 import mapping
from analysis.formats.simpleperf.reader import read_profile
from analysis.stats.samples import Side


def blame_methods(
    files: EvidenceFiles,
    blocks: Mapping[Side, Sequence[BlockEntry]],
    mappings: Mapping[Side, mapping.Mapping],
) -> tuple[Blame | None, list[str]]:
    """Returns the blame, if both sides have profiles, and why any profile was left out."""
    sides, failures = {side: ProfiledSide(mappings.get(side)) for side in Side}, []
    for side, profiled in sides.items():
        for path in (it for block in blocks[side] for it in files.paths(block, PROFILE_SUFFIX)):
            try:
                profiled.add(read_profile(files.read(path), path))
            except BadInput as error:
                failures.append(str(error))
    if not all(profiled.iterations for profiled in sides.values()):
        return None, failures
    try:
        return blame_profiles(sides[Side.BEFORE], sides[Side.AFTER]), failures
    except BadInput as error:
        return None, [*failures, str(error)]
