"""The pages of a commit and of an imported result, and accepting a regression."""

from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from analysis.errors import BadInput
from analysis.history.ingest import lock_project
from analysis.models import StoredComparison
from analysis.results.acceptance import accept, is_acceptable, withdraw
from scheduler.jobs.derived.bisection import confirmations_of
from scheduler.jobs.pair_results import jobs_that_only_measured
from scheduler.jobs.pool_groups import group_status, results_in_group
from scheduler.models import Job
from scheduler.outbox.triggers import announce_acceptance
from web.accounts.roles import project_named, require_role
from web.administration.audit import audit, name_with_commit
from web.models import Role
from web.pages.jobs import for_list, job_context, with_sides
from web.pages.parts.actions import post_action, reason_in
from web.pages.parts.commit_search import commit_named
from web.pages.parts.pagination import paginate
from web.pages.parts.reports import report_of


@require_safe
def commit(request: HttpRequest, name: str, commit: str) -> HttpResponse:
    project = project_named(request, name)
    revision = commit_named(project, commit)
    if revision is None:
        raise Http404
    stored = revision.deciding
    job = with_sides().filter(comparison=stored).first() if stored else None
    open_jobs = revision.jobs.filter(state__in=Job.OPEN).exclude(kind=Job.Kind.NIGHTLY)
    open_job = open_jobs.order_by("id").first()
    imports = revision.comparisons.filter(imported=True).defer("comparison_json").order_by("-id")
    jobs = Job.objects.filter(Q(revision=revision) | Q(pk__in=jobs_that_only_measured(revision)))
    details = job_context(job) if job else {"report": stored and report_of(stored)}
    context = {
        **details,
        "project": project,
        "revision": revision,
        "stored": stored,
        "open_job": open_job,
        "status": open_job and group_status(open_job.on_each_pool()),
        "culprit_of": confirmations_of(revision),
        "page": paginate(request, for_list(jobs)),
        "imports": paginate(request, imports, prefix="imports-"),
        "live": bool(open_job or details.get("live")),
    }
    return render(request, "web/commit.html", context)


@require_safe
def comparison(request: HttpRequest, pk: int) -> HttpResponse:
    stored = _stored(request, pk, Role.VIEWER)
    if not stored.imported:
        return redirect("job", get_object_or_404(Job, comparison=stored).pk)
    context = {"project": stored.project, "stored": stored, "report": report_of(stored)}
    return render(request, "web/comparison.html", context)


@post_action
def accept_regression(request: HttpRequest, pk: int) -> None:
    stored = _stored(request, pk, Role.DEVELOPER)
    by, reason = request.user.get_username(), reason_in(request)
    with transaction.atomic():
        lock_project(stored.project_id)
        stored.refresh_from_db(fields=["acceptance"])
        if earlier := stored.acceptance:
            if (earlier.by, earlier.reason) == (by, reason):  # A double click.
                return
            raise BadInput(f"{earlier.by} has already accepted this: {earlier.reason}")
        for each in results_in_group(stored):
            is_due = each == stored or is_acceptable(each)
            if is_due and accept(each, reason, by, timezone.now()):
                announce_acceptance(each, "accepted")
                audit(request.user, f"accepted {name_with_commit(each)}: {reason}", each.project)


@post_action
def withdraw_acceptance(request: HttpRequest, pk: int) -> None:
    stored = _stored(request, pk, Role.DEVELOPER)
    with transaction.atomic():
        lock_project(stored.project_id)
        stored.refresh_from_db(fields=["acceptance"])
        if (current := stored.acceptance) is None:
            messages.info(request, "It is no longer accepted, so there was nothing to withdraw.")
            return
        if request.POST.get("acceptance", str(current.pk)) != str(current.pk):
            raise BadInput(
                f"{current.by} has accepted this anew since the page was loaded: {current.reason}"
            )
        for each in results_in_group(stored):
            if acceptance := withdraw(each, request.user.get_username(), timezone.now()):
                announce_acceptance(acceptance.comparison, "acceptance withdrawn")
                action = f"withdrew the acceptance of {name_with_commit(acceptance.comparison)}"
                audit(request.user, action, each.project)


def _stored(request: HttpRequest, pk: int, needed: Role) -> StoredComparison:
    comparisons = StoredComparison.objects.select_related("project", "revision")
    stored = get_object_or_404(comparisons, pk=pk)
    require_role(request, stored.project, needed)
    return stored
