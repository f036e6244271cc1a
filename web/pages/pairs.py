"""The page that compares any two commits, and its button that measures them."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe

from analysis.errors import BadInput, CommandNeeded
from analysis.models import Project
from analysis.reports.comparison.html import render_body
from analysis.reports.wording import one_line
from analysis.results.pairs import compare_stored, runs_of
from devices.models import Device
from scheduler.jobs.builds import build_of_commit
from scheduler.jobs.derived.pairs import measure_pair, plan_pair
from scheduler.jobs.pair_results import (
    PairEnd,
    PairResult,
    end_of_commit,
    results_of_pair,
    with_jobs,
)
from web.accounts.roles import project_named
from web.administration.audit import audit
from web.http.links import page_path
from web.models import Role
from web.pages.parts.actions import post_action
from web.pages.parts.commit_search import commit_named
from web.pages.parts.reports import report_of

_SUGGESTED_COMMITS = 50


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


def _compared(project: Project, before: PairEnd, after: PairEnd) -> dict[str, object]:
    if before.commit == after.commit:
        raise BadInput("Both sides name the same commit. Choose two.")
    results = results_of_pair(before, after)
    is_swapped = not results and bool(results := results_of_pair(after, before))
    if is_swapped:
        before, after = after, before
    why_not = command = ""
    try:
        plan_pair(project, before.commit, after.commit)
    except CommandNeeded as error:
        why_not, command = error.args
    except BadInput as error:
        why_not = str(error)
    return {
        "ends": {"before": before, "after": after},
        **(_measured(results) if results else _estimated(before, after)),
        "is_swapped": is_swapped,
        "why_not_measurable": why_not,
        "command": command,
    }


def _measured(results: list[PairResult]) -> dict[str, object]:
    return {"results": results, "shown": results[0], "report": report_of(results[0].stored)}


def _estimated(before: PairEnd, after: PairEnd) -> dict[str, object]:
    old, new = (
        runs_of(it.revision, [app.sha256 for app, _ in it.builds]) for it in (before, after)
    )
    sick = Device.objects.exclude(quarantined_at=None).values_list("host__name", "serial")
    estimate = compare_stored(old, new, after.revision, {"/".join(phone) for phone in sick})
    return {
        "estimate": estimate,
        "sources": estimate and with_jobs(estimate.sources),
        "report": estimate and mark_safe(render_body(estimate.comparison, estimate.measurements)),
    }


def _find_commit(project: Project, name: str) -> PairEnd:
    revision = commit_named(project, name)
    # A commit that is known only as a base outlasts its APK.
    if not revision and (end := end_of_commit(project, name)).builds:
        return end
    try:
        commit = revision.commit if revision else build_of_commit(project, name, None).commit
    except BadInput:
        raise BadInput(
            f"{project} has no commit {name!r}. Give the hash of one that was submitted, "
            "with 7 characters or more."
        ) from None
    return end_of_commit(project, commit)
