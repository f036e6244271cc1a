"""Chooses the versions and flags to look at, and the version to compare each version with.

Anyone with the public key can make up names. So what the lab knows, what is newest and what is
busiest each have places of their own, and a name that falls silent gives its place up.
"""

import re
from collections.abc import Collection, Sequence
from datetime import date, timedelta

from scheduler.models import FieldName

_VERSIONS_OF_EACH_SORT = 4
_FLAGS_OF_EACH_SORT = 8
_SILENT_AFTER = timedelta(days=7)
_LEAST_SHARE_OF_A_BASELINE = 0.1
_NUMBERS = re.compile(r"\D{0,20}?(\d+(?:\.\d+)+|\d+$)(.*)")
_PRE_RELEASE = re.compile(r"alpha|beta|rc|dev|snapshot|nightly|debug", re.IGNORECASE)


def version_order(version: FieldName) -> tuple[list[int], bool, list[int], date, int]:
    """Sorts 4.9 before 4.10-rc1, and that before 4.10. Other names go by when they first came."""
    found = _NUMBERS.match(version.name)
    numbers, suffix = found.groups() if found else ("", "")
    main, rest = ([int(it) for it in re.findall(r"\d+", text)] for text in (numbers, suffix))
    return main, not _PRE_RELEASE.search(suffix), rest, version.first_day, version.pk


def watched(names: Sequence[FieldName], known: Collection[str]) -> list[FieldName]:
    """Returns those to look at, of a project's versions or of its flags."""
    if not names:
        return []
    if names[0].kind == FieldName.Kind.VERSION:
        newest, places = sorted(names, key=version_order, reverse=True), _VERSIONS_OF_EACH_SORT
    else:
        newest, places = sorted(names, key=lambda it: -it.pk), _FLAGS_OF_EACH_SORT
    since = max(it.last_day for it in names) - _SILENT_AFTER
    active = [it for it in newest if it.last_day >= since]
    busiest = sorted(active, key=lambda it: -it.samples)
    sorts = [it for it in newest if it.name in known], active, busiest
    chosen = {it for candidates in sorts for it in candidates[:places]}
    return [it for it in reversed(newest) if it in chosen]


def baseline_of(
    version: FieldName, versions: Sequence[FieldName], known: Collection[str]
) -> FieldName | None:
    """Returns the latest earlier version that was widely used, unlike a beta or a halted one."""
    order = version_order(version)
    earlier = [it for it in versions if it.name and version_order(it) < order]
    if version.name in known:
        earlier = [it for it in earlier if it.name in known] or earlier
    least = _LEAST_SHARE_OF_A_BASELINE * max((it.samples for it in earlier), default=0)
    used = [it for it in earlier if it.samples >= least and version.name]
    return max(used, key=version_order, default=None)
