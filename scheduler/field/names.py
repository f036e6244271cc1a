"""Which names field samples may have, and which of them the lab knows."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from analysis.field.samples import FieldSample
from analysis.limits import MAX_FIELD_FLAGS, MAX_FIELD_NAME_CHARS
from analysis.models import Scenario, StoredComparison
from scheduler.models import Build, FieldName

Kind = FieldName.Kind
KindAndName = tuple[str, str]

_ADDRESS = re.compile(r"\w@\w[\w-]*\.[a-z]|://|\?\w+=", re.IGNORECASE)
_ID = re.compile(r"\d{6}|/\d+(?:/|$)|[0-9a-f]{12}|\d+\.\d+\.\d+\.\d+", re.IGNORECASE)
_UNFIT = f"a name has over {MAX_FIELD_NAME_CHARS} characters, or one that cannot be printed"
_PERSONAL = "a name seems to hold an id or an address. Give spans fixed names"


def screened(project_id: int, samples: list[FieldSample]) -> Iterator[tuple[FieldSample, str]]:
    """Yields each sample with the reason why it may not be stored, or with an empty text."""
    doubtful = {it.scenario for it in samples if not _problem(it.scenario)}
    doubtful = set(filter(_ID.search, doubtful))
    # The lab's own, such as sort[1000000], were chosen by the team.
    doubtful -= known_to_lab(project_id, Kind.SCENARIO, doubtful)
    for it in samples:
        if len(it.flags) > MAX_FIELD_FLAGS:
            yield it, f"over {MAX_FIELD_FLAGS} flags are on. Send only those that are rolling out"
        elif it.scenario in doubtful or any(_ID.search(f.partition("=")[2]) for f in it.flags):
            yield it, _PERSONAL
        else:
            names = it.scenario, it.metric, it.unit, it.version, it.device_model, it.os_version
            yield it, next(filter(None, map(_problem, (*names, *it.flags))), "")


def _problem(name: str) -> str:
    return _UNFIT if len(name) > MAX_FIELD_NAME_CHARS else _problem_of_short(name)


@lru_cache(maxsize=10_000)
def _problem_of_short(name: str) -> str:
    if not name.isprintable():
        return _UNFIT
    return _PERSONAL if _ADDRESS.search(name) else ""


def known_to_lab(project_id: int, kind: str, names: Collection[str]) -> set[str]:
    """Returns the names that the project's own CI has used, which no app can add to."""
    found: Iterable[str] = ()
    names = [name for name in names if name]
    if names and kind == Kind.SCENARIO:
        scenarios = Scenario.objects.filter(project=project_id, name__in=names)
        found = scenarios.values_list("name", flat=True)
    elif names and kind == Kind.VERSION:
        builds = Build.objects.filter(project=project_id, version_name__in=names)
        found = builds.values_list("version_name", flat=True).distinct()
    elif names and kind == Kind.FLAG:
        tried = StoredComparison.objects.filter(project=project_id, flag__in=names)
        found = tried.values_list("flag", flat=True).distinct()
    return set(found)
