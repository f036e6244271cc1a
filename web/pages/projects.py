"""The pages of projects, their commits and their comparisons."""

from django.db.models import Exists, OuterRef, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from analysis.accepting import accept, withdraw
from analysis.models import Alert, Project, Revision, StoredComparison
from analysis.revisions import find_revision
from analysis.triage import alerts_of
from scheduler.models import Job
from scheduler.status import revisions_of
from web.addresses import server_url
from web.pages.actions import decision, reason_in
from web.pages.jobs import listed
from web.pages.paging import PAGE_SIZE, page_of
from web.pages.reports import report_of

_ALERTS_SHOWN = 3


def projects(request: HttpRequest) -> HttpResponse:
    latest = Revision.objects.filter(project=OuterRef("pk")).order_by("-id")[:1]
    open_jobs = Job.objects.filter(project=OuterRef("pk"), state__in=Job.OPEN)
    rows = Project.objects.order_by("name").annotate(
        commit=Subquery(latest.values("commit")),
        verdict=Subquery(latest.values("deciding__verdict")),
        accepted=Subquery(latest.values("deciding__acceptance")),
        sentence=Subquery(latest.values("deciding__sentence")),
        virtual=Subquery(latest.values("deciding__virtual")),
        committed_at=Subquery(latest.values("created_at")),
        pending=Exists(open_jobs.filter(revision__commit=OuterRef("commit"))),
    )
    context = {"page": page_of(request, rows), "server_url": server_url(request), "live": True}
    return render(request, "web/projects.html", context)


def project(request: HttpRequest, name: str) -> HttpResponse:
    project = get_object_or_404(Project, name=name)
    revisions = revisions_of(project)
    if branch := request.GET.get("branch"):
        revisions = revisions.filter(branch=branch)
    page = page_of(request, revisions)
    open_alerts = alerts_of(project).filter(state__in=Alert.UNRESOLVED)
    context = {
        "project": project,
        "branch": branch,
        "alerts": open_alerts[:_ALERTS_SHOWN],
        "alert_count": open_alerts.count(),
        "page": page,
        "live": project.jobs.filter(state__in=Job.OPEN).exists(),
        "server_url": server_url(request),
    }
    return render(request, "web/project.html", context)


def commit(request: HttpRequest, name: str, commit: str) -> HttpResponse:
    project = get_object_or_404(Project, name=name)
    revision = find_revision(revisions_of(project), commit)
    if revision is None:
        raise Http404
    imports = revision.comparisons.filter(imported=True).defer("comparison_json").order_by("-id")
    context = {
        "project": project,
        "revision": revision,
        "report": report_of(revision.deciding) if revision.deciding else None,
        "page": page_of(request, listed(revision.jobs.all())),
        "imports": imports[:PAGE_SIZE],
        "live": revision.jobs.filter(state__in=Job.OPEN).exists(),
    }
    return render(request, "web/commit.html", context)


def comparison(request: HttpRequest, pk: int) -> HttpResponse:
    stored = get_object_or_404(
        StoredComparison.objects.select_related("project", "revision"), pk=pk
    )
    if not stored.imported:
        return redirect("job", get_object_or_404(Job, comparison=stored).pk)
    context = {"project": stored.project, "stored": stored, "report": report_of(stored)}
    return render(request, "web/comparison.html", context)


@decision
def accept_regression(request: HttpRequest, pk: int) -> None:
    stored = get_object_or_404(StoredComparison, pk=pk)
    accept(stored, reason_in(request), request.user.get_username(), timezone.now())


@decision
def withdraw_acceptance(request: HttpRequest, pk: int) -> None:
    stored = get_object_or_404(StoredComparison, pk=pk)
    withdraw(stored, request.user.get_username(), timezone.now())
