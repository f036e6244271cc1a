"""Tells which of a project's branches is the main one."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import QuerySet

from analysis.commits.revisions import submitted_for
from analysis.models import Revision

TRUNKS = ("main", "master")
_RECENT_COMMITS = 500


@dataclass(frozen=True)
class MainBranch:
    project_id: int
    name: str
    """Empty if the project's commits name no branch."""

    @property
    def revisions(self) -> QuerySet[Revision]:
        on_it = submitted_for(self.project_id, branch=self.name)
        return Revision.objects.filter(on_it, project=self.project_id)


def main_branch(project_id: int) -> MainBranch:
    """Returns `main` or `master` or, if recent commits are on neither, the busiest branch."""
    merged = Revision.objects.filter(project=project_id, pull_request=None).order_by("-id")
    recent = Counter(merged.values_list("branch", flat=True)[:_RECENT_COMMITS])
    name = max(recent, key=lambda it: (it in TRUNKS, bool(it), recent[it]), default="")
    return MainBranch(project_id, name)
