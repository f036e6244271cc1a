"""Serves an attempt's evidence. Others wrote it, so nothing here can run as one of our pages."""

from http import HTTPStatus
from uuid import UUID

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from scheduler.models import Attempt
from scheduler.storage.evidence import evidence_files, open_evidence, why_no_evidence
from web.accounts.roles import require_role
from web.http.downloads import download, range_response
from web.middleware.content_security import DOWNLOAD_POLICY

VIDEO_SUFFIX = ".mp4"
LOG_SUFFIXES = (".txt", ".log", ".jsonl")


@require_safe
def evidence(request: HttpRequest, pk: UUID, member: str | None = None) -> HttpResponseBase:
    attempt = attempt_for(request, pk)
    file = open_evidence(attempt, member)
    if file is None:
        return _missing(request, attempt)
    whole = f"job-{attempt.job_id}-attempt-{attempt.number}.zip"
    # With its folders, since every block's files have the same names.
    return download(file, member.replace("/", "-") if member else whole)


@require_safe
def log(request: HttpRequest, pk: UUID, member: str) -> HttpResponseBase:
    return _inline(request, pk, member, LOG_SUFFIXES, "text/plain; charset=utf-8")


@require_safe
def recording(request: HttpRequest, pk: UUID, member: str) -> HttpResponseBase:
    return _inline(request, pk, member, (VIDEO_SUFFIX,), "video/mp4")


def _inline(
    request: HttpRequest, pk: UUID, member: str, suffixes: tuple[str, ...], content_type: str
) -> HttpResponseBase:
    """Serves a file inline with our content type, which the browser is told not to sniff."""
    attempt = attempt_for(request, pk)
    sizes = {entry.filename: entry.file_size for entry in evidence_files(attempt)}
    is_offered = member in sizes and member.endswith(suffixes)
    file = open_evidence(attempt, member) if is_offered else None
    if file is None:
        return _missing(request, attempt)
    asked = request.headers.get("Range", "")
    response = range_response(file, sizes[member], asked, content_type)
    response["Content-Security-Policy"] = DOWNLOAD_POLICY
    response["X-Content-Type-Options"] = "nosniff"
    return response


def attempt_for(request: HttpRequest, pk: UUID) -> Attempt:
    attempt = get_object_or_404(Attempt.objects.select_related("job__project"), pk=pk)
    require_role(request, attempt.job.project)
    return attempt


def _missing(request: HttpRequest, attempt: Attempt) -> HttpResponseBase:
    context = {"why": why_no_evidence(attempt)}
    return render(request, "404.html", context, status=HTTPStatus.NOT_FOUND)
