"""Refuses a feature flag that the app cannot be reading. Both sides would run the same code."""

from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path

from rapidfuzz import fuzz, process

from analysis.errors import BadInput
from analysis.formats.apk.words import find_words, words_in_code
from devices.protocol.messages import Allow, Work
from devices.suite.schema import FLAG_PREFIX

_LIKELY_TYPO_SCORE = 75

NamedFile = tuple[Path, str]
"""A build, and what messages call it."""


def check_flags(work: Work, locate: Callable[[str], NamedFile], allow: Set[Allow]) -> None:
    """Searches after's builds for the job's flag and the suite's. `locate` takes a SHA-256."""
    flags = list(work.after.flags | work.suite.flags)
    if not flags or Allow.DYNAMIC_FLAG in allow:
        return
    hashes = work.after.build, work.after.tests if work.suite.runs_tests else None
    builds = [locate(sha256) for sha256 in dict.fromkeys(hashes) if sha256]
    words = {FLAG_PREFIX, *flags, *(FLAG_PREFIX + flag for flag in flags)}
    found: set[str] = set()
    for path, name in builds:
        for word in find_words(path, name, words - found):
            found.add(word)
            if all(_is_read(flag, found) for flag in flags):
                return
    unread = next(flag for flag in flags if not _is_read(flag, found))
    raise BadInput(_why_unread(unread, unread in work.after.flags, unread in found, builds))


def _is_read(flag: str, found: Set[str]) -> bool:
    """Returns whether the code holds the whole argument, or both its prefix and its name."""
    return FLAG_PREFIX + flag in found or {FLAG_PREFIX, flag} <= found


def _why_unread(flag: str, is_compared: bool, is_named: bool, builds: Sequence[NamedFile]) -> str:
    what = f"The flag {flag}" if is_compared else f"The flag {flag} of the suite's [flags]"
    where = " or ".join(name for _, name in builds)
    waiver = f"If the name is put together at run time, pass --allow {Allow.DYNAMIC_FLAG}."
    if is_named:
        return (
            f"{what} would have no effect: nothing in {where} reads {FLAG_PREFIX}{flag}. Have the "
            f'app apply that extra of its intent, or a test call Pacegate.flag("{flag}", false). '
            f"{waiver}"
        )
    nearest = max(_similar_names(flag, builds), default=None)
    fix = f"Did you mean {nearest[1]}?" if nearest else "Spell it as the app does."
    return f"{what} would have no effect: its name is nowhere in {where}. {fix} {waiver}"


def _similar_names(flag: str, builds: Sequence[NamedFile]) -> Iterator[tuple[float, str]]:
    for path, name in builds:
        for words in words_in_code(path, name):
            names = sorted({word.rpartition(FLAG_PREFIX)[2] for word in words})
            match = process.extractOne(
                flag, names, scorer=fuzz.ratio, processor=str.lower, score_cutoff=_LIKELY_TYPO_SCORE
            )
            if match:
                yield match[1], match[0]
