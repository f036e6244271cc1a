"""The last few points of many series at once, each on its trunk, in the order of their commits."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from django.db.models import OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from analysis.commits.branches import TRUNKS
from analysis.commits.lineage import Lineage
from analysis.commits.revisions import lineage_from
from analysis.history.series import MAX_POINTS
from analysis.models import Link, Point, Revision, Series
from analysis.stats.history.phone_offsets import CommitResult

_RECENT_LINKS = 4 * MAX_POINTS
_SPARE_COMMITS = 4
"""In case a branch's last commits did not measure a series."""

_Starts = dict[int, list[int]]
"""The ids of series, by the revision from which on each has enough points."""


class LatestPoint(NamedTuple):
    reading: CommitResult
    change_pct: float | None
    created_at: datetime


def latest_points(series_ids: Collection[int], count: int) -> dict[int, list[LatestPoint]]:
    """Returns up to `count` for each series, oldest first, in a few queries for each trunk."""

    @cache
    def lineage_of(project_id: int) -> Lineage:
        return lineage_from(Link.objects.filter(project=project_id), _RECENT_LINKS)

    latest: dict[int, list[LatestPoint]] = {}
    for (project_id, trunk), starts in _starts(series_ids, count).items():
        lineage = lineage_of(project_id)
        tips = _last_revisions(project_id, trunk, lineage, count + _SPARE_COMMITS)
        found, arrived = _candidates(trunk, starts, tips)
        places = {commit: at for at, commit in enumerate(lineage.ordered(arrived))}
        for pk, points in found.items():
            if commits := sorted(points.keys() & places.keys(), key=places.__getitem__):
                latest[pk] = [points[commit] for commit in commits[-count:]]
    return latest


def _starts(series_ids: Collection[int], count: int) -> dict[tuple[int, str], _Starts]:
    """Groups series by project and trunk. One with no trunk takes its latest branch."""
    points = Point.objects.filter(series=OuterRef("pk"), flag="")
    branches = [points.filter(branch=trunk) for trunk in TRUNKS] + [points.order_by("-id")]
    on_trunk = points.filter(branch=OuterRef("trunk")).order_by("-revision_id")
    rows = (
        Series.objects.filter(pk__in=series_ids)
        .annotate(trunk=Coalesce(*(Subquery(it.values("branch")[:1]) for it in branches)))
        .annotate(start=Subquery(on_trunk.values("revision")[count - 1 : count]))
        .values_list("pk", "metric__scenario__project", "trunk", "start")
    )
    starts: dict[tuple[int, str], _Starts] = defaultdict(lambda: defaultdict(list))
    for pk, project_id, trunk, start in rows:
        if trunk is not None:
            starts[project_id, trunk][start or 0].append(pk)
    return starts


def _last_revisions(project_id: int, branch: str, lineage: Lineage, count: int) -> list[int]:
    """Returns the ids of a branch's last judged commits, after which older ones may have come."""
    on_branch = Revision.objects.filter(project=project_id, branch=branch).order_by("-id")
    rows = on_branch.values_list("commit", "id", "outcome", "pull_request")[:MAX_POINTS]
    ids = {commit: pk for commit, pk, outcome, pr in list(rows)[::-1] if outcome and not pr}
    return [ids[commit] for commit in lineage.ordered(list(ids))[-count:]]


def _candidates(
    branch: str, starts: _Starts, tips: list[int]
) -> tuple[dict[int, dict[str, LatestPoint]], list[str]]:
    """Returns each series' points by commit, and those commits in the order of their arrival."""
    on_branch = Q(flag="", branch=branch)
    every = [pk for ids in starts.values() for pk in ids]
    stretches = [on_branch & Q(series__in=ids, revision__gte=at) for at, ids in starts.items()]
    rows = Point.objects.filter(
        reduce(or_, stretches, on_branch & Q(series__in=every, revision__in=tips))
    ).values_list(
        *("revision", "id", "series", "change_pct", "created_at"),
        *("revision__commit", "value", "before", "base", "setup", "suite_fingerprint"),
    )
    found: dict[int, dict[str, LatestPoint]] = defaultdict(dict)
    arrived: dict[str, None] = {}
    for _, _, pk, change_pct, created_at, *facts in sorted(rows):
        reading = CommitResult(*facts)
        found[pk][reading.commit] = LatestPoint(reading, change_pct, created_at)
        arrived[reading.commit] = None
    return found, list(arrived)
