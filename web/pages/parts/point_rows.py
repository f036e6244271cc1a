"""The rows of a scenario's page: one for each run of a commit, or of a flag."""

from dataclasses import replace

from django.db.models import Exists, OuterRef, QuerySet

from analysis.history.series import History
from analysis.models import Point
from web.pages.parts.pagination import Page


def as_rows(points: QuerySet[Point]) -> QuerySet[Point]:
    """Adds to each its commit, and `has_later_run`: whether the commit was measured again."""
    same = {name: OuterRef(name) for name in ("series", "flag", "branch", "revision")}
    later = Point.objects.filter(pk__gt=OuterRef("pk"), **same)
    return points.select_related("revision").annotate(has_later_run=Exists(later))


def in_commit_order(page: Page[Point], history: History) -> Page[Point]:
    """Puts a page's newest commit first. Pages are cut by arrival, which an index can serve."""
    items = sorted(page.items, key=lambda it: history.places.get(it.commit, -1), reverse=True)
    return replace(page, items=items)
