"""The page that compares any two commits, and its button that measures them."""

from dataclasses import dataclass
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe

from analysis.commits.answers import current_results
from analysis.errors import BadInput, CommandNeeded
from analysis.models import Project, Revision
from analysis.reports.comparison.html import render_body
from analysis.reports.wording import one_line
from analysis.results.pairs import Runs, StoredPair, compare_stored, runs_of
from analysis.stats.comparison import PASSES
from scheduler.jobs.builds import build_of_commit
from scheduler.jobs.derived.pairs import measure_pair, plan_pair
from scheduler.jobs.samples import comparison_samples
from web.accounts.roles import project_named
from web.administration.audit import audit
from web.http.links import page_path
from web.models import Role
from web.pages.parts.actions import post_action
from web.pages.parts.commit_search import commit_named

_SUGGESTED_COMMITS = 50


@dataclass(frozen=True)
class _ComparedCommit:
    commit: str
    revision: Revision | None
    """None for a commit that is known only as the base of another."""
    runs: Runs


@require_safe
def compare(request: HttpRequest, name: str) -> HttpResponse:
    project = project_named(request, name)
    asked = {side: one_line(request.GET.get(side, "")) for side in ("before", "after")}
    context: dict[str, object] = {
        "project": project,
        "asked": asked,
        "recent": project.revisions.order_by("-id").values("commit", "title")[:_SUGGESTED_COMMITS],
    }
    try:
        if all(asked.values()):
            context |= _compared(project, *(_find_commit(project, name) for name in asked.values()))
    except BadInput as error:
        context["problem"] = str(error)
        return render(request, "web/compare.html", context, status=HTTPStatus.BAD_REQUEST)
    return render(request, "web/compare.html", context)


@post_action
def measure(request: HttpRequest, name: str) -> str:
    project = project_named(request, name, Role.DEVELOPER)
    before, after = (one_line(request.POST.get(side, "")) for side in ("before", "after"))
    job = measure_pair(project, before, after, timezone.now())
    audit(request.user, f"asked for {after} to be measured against {before}, as {job}", project)
    return page_path(job)


def _uncleared(before: _ComparedCommit, after: _ComparedCommit) -> StoredPair | None:
    """Returns the verdict on this very pair if it is no pass, since no estimate may overrule it."""
    for stored in current_results(after.revision) if after.revision else ():
        is_its = (stored.compared_with, stored.flag) == (before.commit, "")
        is_its = is_its and bool(stored.comparison.metrics)
        if is_its and stored.verdict not in PASSES:
            return StoredPair(stored.comparison, comparison_samples(stored), caveats=[])
    return None


def _compared(
    project: Project, before: _ComparedCommit, after: _ComparedCommit
) -> dict[str, object]:
    if before.commit == after.commit:
        raise BadInput("Both sides name the same commit. Choose two.")
    pair = _uncleared(before, after) or compare_stored(before.runs, after.runs, after.revision)
    why_not = command = ""
    try:
        plan_pair(project, before.commit, after.commit)
    except CommandNeeded as error:
        why_not, command = error.args
    except BadInput as error:
        why_not = str(error)
    return {
        "ends": {"before": before, "after": after},
        "pair": pair,
        "report": pair and mark_safe(render_body(pair.comparison, pair.measurements)),
        "why_not_measurable": why_not,
        "command": command,
    }


def _find_commit(project: Project, name: str) -> _ComparedCommit:
    revision = commit_named(project, name)
    try:
        commit = revision.commit if revision else build_of_commit(project, name, None).commit
    except BadInput:
        raise BadInput(
            f"{project} has no commit {name!r}. Give the hash of one that was submitted, "
            "with 7 characters or more."
        ) from None
    builds = project.commit_builds.filter(commit=commit).values_list("app__sha256", flat=True)
    return _ComparedCommit(commit, revision, runs_of(revision, list(builds)))
