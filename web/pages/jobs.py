"""The pages of jobs, and their evidence."""

from contextlib import suppress
from uuid import UUID

from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from analysis.errors import BadInput
from analysis.models import Project
from scheduler import endings
from scheduler.bisecting import scenarios_to_bisect, start_bisection, steps_of
from scheduler.evidence import evidence_files, open_evidence
from scheduler.models import Attempt, Bisection, Job
from scheduler.status import job_status
from web.addresses import server_url
from web.downloads import download
from web.pages.fleet.vitals import ranges_of
from web.pages.paging import page_of
from web.pages.reports import report_of


def listed(jobs: QuerySet[Job]) -> QuerySet[Job]:
    jobs = jobs.select_related("revision", "comparison")
    return jobs.defer("work_json", "comparison__comparison_json").order_by("-id")


def jobs(request: HttpRequest, name: str) -> HttpResponse:
    project = get_object_or_404(Project, name=name)
    page = page_of(request, listed(project.jobs.all()))
    context = {
        "project": project,
        "page": page,
        "live": any(job.is_open for job in page.items),
        "server_url": server_url(request),
    }
    return render(request, "web/jobs.html", context)


def job(request: HttpRequest, pk: int) -> HttpResponse:
    related = (
        "project",
        "revision",
        "comparison",
        "before",
        "after",
        "before_tests",
        "after_tests",
    )
    job = get_object_or_404(Job.objects.select_related(*related), pk=pk)
    attempts = [
        (attempt, attempt.result.fault, ranges_of(attempt.result.vitals), evidence_files(attempt))
        for attempt in job.attempts.exclude(device=None).select_related("device__host")
    ]
    bisections = list(job.bisections.order_by("id"))
    context = {
        "project": job.project,
        "job": job,
        "status": job_status(job),
        "report": report_of(job.comparison) if job.comparison else None,
        "attempts": attempts,
        "builds": [
            ("Before", job.before),
            ("After", job.after),
            ("Tests of before", job.before_tests),
            ("Tests of after", job.after_tests),
        ],
        "bisections": [(bisection, steps_of(bisection)) for bisection in bisections],
        "to_bisect": scenarios_to_bisect(job),
        "live": job.is_open or any(it.state == Bisection.State.RUNNING for it in bisections),
    }
    return render(request, "web/job.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    endings.cancel(get_object_or_404(Job, pk=pk), timezone.now())
    return redirect("job", pk)


@require_POST
def bisect(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    with suppress(BadInput):  # The page offers only what can be bisected, so it is out of date.
        start_bisection(job, request.POST.get("scenario", ""), timezone.now())
    return redirect("job", pk)


def evidence(request: HttpRequest, pk: UUID, member: str | None = None) -> FileResponse:
    attempt = get_object_or_404(Attempt, pk=pk)
    file = open_evidence(attempt, member)
    if file is None:
        raise Http404
    whole = f"job-{attempt.job_id}-attempt-{attempt.number}.zip"
    # With its folders, since every block's files have the same names.
    return download(file, member.replace("/", "-") if member else whole)
