"""Finds a project's commits by a hash or the start of one, always through an index."""

from django.db.models import QuerySet

from analysis.commits.revisions import find_revision
from analysis.models import Project, Revision

_SHORTEST_SEARCH = 4
"""As in git. A shorter text must be a commit's whole name."""


def commit_named(project: Project, name: str) -> Revision | None:
    if not (candidates := starting_with(project, name)):
        return None
    return find_revision(Revision.objects.filter(pk__in=candidates), name)


def starting_with(project: Project, prefix: str) -> set[int]:
    """The ids of the commits that a hash, or the start of one, may name."""
    if not prefix.isprintable():
        return set()
    if len(prefix) < _SHORTEST_SEARCH:
        return ids_of(project.revisions.filter(commit=prefix))
    # Neither database answers LIKE from the index of commits, but both answer a range.
    near = project.revisions.filter(commit__range=(prefix, prefix.ljust(100, "z")))
    return ids_of(near.filter(commit__startswith=prefix))


def ids_of(commits: QuerySet[Revision]) -> set[int]:
    return set(commits.values_list("id", flat=True))
