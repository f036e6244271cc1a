"""Serves an attempt's evidence. Others wrote it, so nothing here can run as one of our pages."""

from typing import IO
from uuid import UUID

from django.http import FileResponse, Http404, HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from scheduler.evidence import evidence_files, open_evidence, why_no_evidence
from scheduler.models import Attempt
from web.byte_ranges import ranged
from web.content_security import DOWNLOAD_POLICY
from web.downloads import download
from web.roles import require_role

VIDEO_SUFFIX = ".mp4"
LOG_SUFFIXES = (".txt", ".log", ".jsonl")


@require_safe
def evidence(request: HttpRequest, pk: UUID, member: str | None = None) -> FileResponse:
    attempt = _attempt(request, pk)
    whole = f"job-{attempt.job_id}-attempt-{attempt.number}.zip"
    # With its folders, since every block's files have the same names.
    return download(_open(attempt, member), member.replace("/", "-") if member else whole)


@require_safe
def log(request: HttpRequest, pk: UUID, member: str) -> StreamingHttpResponse:
    return _inline(request, pk, member, LOG_SUFFIXES, "text/plain; charset=utf-8")


@require_safe
def recording(request: HttpRequest, pk: UUID, member: str) -> StreamingHttpResponse:
    return _inline(request, pk, member, (VIDEO_SUFFIX,), "video/mp4")


def _inline(
    request: HttpRequest, pk: UUID, member: str, suffixes: tuple[str, ...], content_type: str
) -> StreamingHttpResponse:
    """The type is ours whatever the file holds, and the browser is told not to guess another."""
    attempt = _attempt(request, pk)
    sizes = {file.filename: file.file_size for file in evidence_files(attempt)}
    if member not in sizes or not member.endswith(suffixes):
        raise Http404(why_no_evidence(attempt))
    asked = request.headers.get("Range", "")
    response = ranged(_open(attempt, member), sizes[member], asked, content_type)
    response["Content-Security-Policy"] = DOWNLOAD_POLICY
    response["X-Content-Type-Options"] = "nosniff"
    return response


def _attempt(request: HttpRequest, pk: UUID) -> Attempt:
    attempt = get_object_or_404(Attempt.objects.select_related("job__project"), pk=pk)
    require_role(request, attempt.job.project)
    return attempt


def _open(attempt: Attempt, member: str | None) -> IO[bytes]:
    if file := open_evidence(attempt, member):
        return file
    raise Http404(why_no_evidence(attempt))
