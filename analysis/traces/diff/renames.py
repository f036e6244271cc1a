"""Suggests which removed spans live on under another name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz import fuzz, process, utils

from analysis.traces.diff.changes import ChangeKind, RawChange, Rename
from analysis.traces.paths import CallPaths, names_of

MIN_SIMILARITY = 70
MAX_CANDIDATES = 200
"""Under one caller. Every pair is scored, so more would take too long."""


def suggest_renames(paths: CallPaths, findings: Sequence[RawChange]) -> tuple[Rename, ...]:
    removed: dict[int, list[int]] = defaultdict(list)
    added: dict[int, list[int]] = defaultdict(list)
    for finding in findings:
        if finding.kind in (ChangeKind.ADDED, ChangeKind.REMOVED):
            siblings = added if finding.kind is ChangeKind.ADDED else removed
            siblings[paths.parents[finding.path]].append(finding.path)
    return tuple(
        _rename(paths, old, new)
        for parent in removed
        for old, new in _pairs(paths, removed[parent], added[parent])
    )


def _pairs(paths: CallPaths, removed: list[int], added: list[int]) -> Iterator[tuple[int, int]]:
    """Pairs removed spans with added ones: the most similar first, and each span once."""
    titles = {path: paths.identities[path].title for path in added[:MAX_CANDIDATES]}
    scored = [
        (-score, old, new)
        for old in removed[:MAX_CANDIDATES]
        for _, score, new in process.extract(
            paths.identities[old].title,
            titles,
            scorer=fuzz.ratio,
            processor=utils.default_process,
            score_cutoff=MIN_SIMILARITY,
        )
    ]
    taken: set[int] = set()
    for _, old, new in sorted(scored):
        if taken.isdisjoint((old, new)):
            taken.update((old, new))
            yield old, new


def _rename(paths: CallPaths, old: int, new: int) -> Rename:
    before, after = paths.identities[old], paths.identities[new]
    if before.title != after.title:
        sentence = f"{before.title} may have been renamed to {after.title}"
    else:
        field, was, now = next(
            part for part in zip(before._fields, before, after, strict=True) if part[1] != part[2]
        )
        sentence = f"{before.title} changed its {field} from {was or 'none'} to {now or 'none'}"
    return Rename(
        before=names_of(old, paths.parents, paths.identities),
        after=names_of(new, paths.parents, paths.identities),
        sentence=sentence,
    )
