"""Narrows a project's commits by what the filter bar asks for, always through an index."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from analysis.commits.answers import WORST_FIRST
from analysis.models import Project, Revision
from scheduler.jobs.status import with_verdicts
from scheduler.models import Job
from web.pages.parts.commit_names import ids_of, starting_with

PENDING = "pending"
_RECENT_COMMITS = 200
_LARGEST_NUMBER = 2**31 - 1


class CommitFilter(forms.Form):
    q = forms.CharField(
        label="Hash", required=False, max_length=100, widget=forms.SearchInput({"size": 8})
    )
    branch = forms.CharField(required=False, widget=forms.TextInput({"list": "branches"}))
    pr = forms.IntegerField(
        label="Pull request", required=False, min_value=0, max_value=_LARGEST_NUMBER
    )
    author = forms.CharField(required=False, widget=forms.TextInput({"list": "authors"}))
    verdict = forms.ChoiceField(
        required=False,
        choices=[("", "Any"), *((str(it), it.capitalize()) for it in (*WORST_FIRST, PENDING))],
    )

    def commits(self, project: Project) -> QuerySet[Revision]:
        if not self.is_valid():
            return Revision.objects.none()
        asked = self.cleaned_data
        verdict = "" if asked["verdict"] == PENDING else asked["verdict"]
        wanted = {"branch": asked["branch"], "author": asked["author"], "outcome": verdict}
        few = _few(project, asked)
        # Were the project named beside the ids, SQLite would walk one of its indexes instead.
        commits = with_verdicts(
            project.revisions.all() if few is None else Revision.objects.filter(pk__in=few)
        )
        return commits.filter(**{field: value for field, value in wanted.items() if value})


def suggestions(project: Project) -> dict[str, list[str]]:
    """The branches and authors of the latest commits."""
    recent = project.revisions.order_by("-id").values_list("branch", "author")[:_RECENT_COMMITS]
    return {
        "branches": sorted({branch for branch, _ in recent if branch}),
        "authors": sorted({author for _, author in recent if author}),
    }


def _few(project: Project, asked: dict[str, Any]) -> set[int] | None:
    """What the filters that match only a handful of commits leave. None if none is set."""
    matches = []
    if asked["q"]:
        matches.append(starting_with(project, asked["q"]))
    if asked["pr"] is not None:
        matches.append(ids_of(project.revisions.filter(pull_request=asked["pr"])))
    if asked["verdict"] == PENDING:
        jobs = project.jobs.filter(state__in=Job.OPEN).values_list("revision", "kind")
        matches.append({pk for pk, kind in jobs if pk and kind == Job.Kind.CHANGE})
    return set.intersection(*matches) if matches else None
