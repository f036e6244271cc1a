"""The pages of jobs, and rerunning, cancelling and bisecting one."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from analysis.reports.apk_diff import outline_apk_diff
from scheduler.jobs.derived import reruns
from scheduler.jobs.derived.bisection import scenarios_to_bisect, start_bisection, steps_of_each
from scheduler.jobs.pool_groups import cancel_group, group_status
from scheduler.models import Bisection, Job
from scheduler.storage.apk_diffs import apk_diff_of
from web.accounts.roles import project_named, require_role
from web.administration.audit import audit, name_with_commit
from web.http.links import page_path, server_url
from web.models import Role
from web.pages.parts.actions import post_action
from web.pages.parts.attempts import attempts_of
from web.pages.parts.owners import owner_filter
from web.pages.parts.pagination import paginate
from web.pages.parts.pools import pools_context
from web.pages.parts.reports import report_of


def for_list(jobs: QuerySet[Job]) -> QuerySet[Job]:
    jobs = jobs.select_related("revision", "comparison")
    heavy = ("work_json", "comparison__comparison_json", "comparison__policy_json")
    return jobs.defer(*heavy).order_by("-id")


def with_sides() -> QuerySet[Job]:
    sides = ("before", "after", "before_tests", "after_tests")
    return Job.objects.select_related("project", "revision", "comparison__acceptance", *sides)


def job_context(job: Job) -> dict[str, object]:
    """Returns the template context of a job, for its own page and for its commit's."""
    attempts = attempts_of(job)
    bisections = list(job.bisections.order_by("id").prefetch_related("culprits"))
    has_builds = not any(build.removed_at for build in job.builds)
    on_each_pool = job.on_each_pool()
    is_open = any(it.is_open for it in on_each_pool)
    return {
        **pools_context(on_each_pool),
        "job": job,
        "stored": job.comparison,
        "report": report_of(job.comparison) if job.comparison else None,
        "attempts": attempts,
        "is_sharded": any(shown.attempt.shard > 1 for shown in attempts),
        "recordings": [it for shown in attempts if not shown.fault for it in shown.recordings],
        "builds": []
        if job.skip
        else [
            ("Before", job.before if job.has_before else None),
            ("After", job.after),
            ("Tests of before", job.before_tests if job.has_before else None),
            ("Tests of after", job.after_tests),
        ],
        "apk_diff": outline_apk_diff(diff) if (diff := apk_diff_of(job)) else None,
        "bisections": list(steps_of_each(bisections).items()),
        "to_bisect": scenarios_to_bisect(job) if has_builds else [],
        "can_rerun": has_builds and not is_open and not reruns.why_not_rerunnable(job),
        "live": is_open or any(it.state == Bisection.State.RUNNING for it in bisections),
    }


@require_safe
def jobs(request: HttpRequest, name: str) -> HttpResponse:
    project = project_named(request, name)
    state = request.GET.get("state")
    state = state if state in Job.State.values else None
    found = project.jobs.filter(state=state) if state else project.jobs.all()
    if (owner := owner_filter(request, project)).chosen:
        found = found.filter(comparison__in=owner.uncleared())
    page = paginate(request, for_list(found))
    context = {
        "owner_filter": owner,
        "project": project,
        "page": page,
        "states": Job.State.values,
        "state": state,
        "live": any(job.is_open for job in page.items),
        "server_url": server_url(request),
    }
    return render(request, "web/jobs.html", context)


@require_safe
def job(request: HttpRequest, pk: int) -> HttpResponse:
    job = _job(request, pk, Role.VIEWER)
    jobs = job.on_each_pool()
    context = {
        **job_context(job),
        "project": job.project,
        "open_job": next((it for it in (job, *jobs) if it.is_open), None),
        "status": group_status(jobs),
    }
    return render(request, "web/job.html", context)


@post_action
def rerun(request: HttpRequest, pk: int) -> str:
    job = _job(request, pk, Role.DEVELOPER)
    again = reruns.rerun(job, now := timezone.now())
    if again.created_at == now:
        audit(request.user, f"reran {name_with_commit(job)} as {again}", job.project)
    return page_path(again)


@post_action
def cancel(request: HttpRequest, pk: int) -> str:
    job = _job(request, pk, Role.DEVELOPER)
    if not (were_open := cancel_group(job, timezone.now())):
        messages.info(request, f"Job {job.pk} had already ended, so nothing was cancelled.")
    for cancelled in were_open:
        audit(request.user, f"cancelled {name_with_commit(cancelled)}", job.project)
    return page_path(job)


@post_action
def bisect(request: HttpRequest, pk: int) -> str:
    job = _job(request, pk, Role.DEVELOPER)
    bisection, is_new = start_bisection(job, request.POST.get("scenario", ""), timezone.now())
    if is_new:
        audit(request.user, f"started {bisection} of {name_with_commit(job)}", job.project)
    return page_path(bisection)


def _job(request: HttpRequest, pk: int, needed: Role) -> Job:
    job = get_object_or_404(with_sides(), pk=pk)
    require_role(request, job.project, needed)
    return job
