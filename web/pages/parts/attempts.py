"""What a page shows of a job's attempts: each phone's state, its recordings and its logs."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from urllib.parse import quote
from uuid import UUID
from zipfile import ZipInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from analysis.errors import BadInput
from analysis.explanations.evidence import open_evidence
from analysis.reports.history.plot import plot_sparkline
from analysis.stats.samples import Side
from devices.protocol.messages import Fault, Vitals
from scheduler.models import Attempt, Job
from scheduler.storage import StorageUnavailable
from scheduler.storage.evidence import evidence_files, why_no_evidence
from scheduler.storage.files import stored_path
from web.pages.evidence import LOG_SUFFIXES, VIDEO_SUFFIX, attempt_for
from web.pages.parts.pagination import paginate_list

FILES_A_PAGE = 100
_MAX_RECORDINGS = 20
# Each ends with the least span of its line, so that a tiny change does not look large.
_READINGS = (
    ("Temperature", "temperature_c", " °C", 5),
    ("CPU busy", "cpu_busy_pct", "%", 20),
    ("Battery", "battery_pct", "%", 10),
    ("Free memory", "memory_free_mb", " MB", 200),
    ("Free storage", "storage_free_mb", " MB", 1000),
)


@dataclass(frozen=True)
class VitalsRange:
    label: str
    text: str
    points: str
    """For an SVG polyline in a box of 100 by 20. Empty when the reading never changed."""


@dataclass(frozen=True)
class EvidenceLink:
    name: str
    url: str
    size_bytes: int


@dataclass(frozen=True)
class RecordingLinks:
    scenario: str
    urls: dict[Side, str | None]
    virtual: bool


@dataclass(frozen=True)
class AttemptDetails:
    attempt: Attempt
    fault: Fault | None
    vitals: list[VitalsRange]
    file_count: int
    folders: list[tuple[str, list[EvidenceLink]]]
    recordings: list[RecordingLinks]
    why_no_files: str | None

    @property
    def has_more_files(self) -> bool:
        return self.file_count > FILES_A_PAGE


def attempts_of(job: Job) -> list[AttemptDetails]:
    return [_details(it) for it in job.attempts.exclude(device=None).select_related("device__host")]


def _details(attempt: Attempt) -> AttemptDetails:
    try:
        files = evidence_files(attempt)
        why_no_files = None if files else why_no_evidence(attempt)
    except StorageUnavailable as error:
        files, why_no_files = [], str(error)
    has_video = any(file.filename.endswith(VIDEO_SUFFIX) for file in files)
    result = attempt.result
    return AttemptDetails(
        attempt=attempt,
        fault=result.fault,
        vitals=_ranges_of(result.vitals),
        file_count=len(files),
        folders=_folders(attempt, _sorted_files(attempt, files)[:FILES_A_PAGE]),
        recordings=_recordings(attempt) if has_video else [],
        why_no_files=why_no_files,
    )


@require_safe
def file_list(request: HttpRequest, pk: UUID) -> HttpResponse:
    attempt = attempt_for(request, pk)
    entries = _sorted_files(attempt, evidence_files(attempt))
    page = paginate_list(request, entries, FILES_A_PAGE)
    context = {
        "project": attempt.job.project,
        "attempt": attempt,
        "file_count": len(entries),
        "page": page,
        "folders": _folders(attempt, page.items),
        "why_no_files": None if entries else why_no_evidence(attempt),
    }
    return render(request, "web/files.html", context)


def _sorted_files(attempt: Attempt, files: list[ZipInfo]) -> list[ZipInfo]:
    """Sorts files by folder, with the folders of failures first."""
    failed = {posixpath.dirname(path) for it in attempt.result.failures for path in it.evidence}
    return sorted(files, key=lambda file: (_folder_of(file) not in failed, _folder_of(file)))


def _folder_of(file: ZipInfo) -> str:
    return posixpath.dirname(file.filename)


def _folders(attempt: Attempt, files: list[ZipInfo]) -> list[tuple[str, list[EvidenceLink]]]:
    return [
        (folder, [_file(attempt, file) for file in inside])
        for folder, inside in groupby(files, _folder_of)
    ]


def _file(attempt: Attempt, file: ZipInfo) -> EvidenceLink:
    return EvidenceLink(
        posixpath.basename(file.filename), url_of(attempt, file.filename), file.file_size
    )


def url_of(attempt: Attempt, member: str) -> str:
    """Returns the URL of an evidence file: inline for a log, and otherwise a download."""
    if member.endswith(LOG_SUFFIXES) and member.isprintable():
        return reverse("log", args=[attempt.pk, member])
    return reverse("all-evidence", args=[attempt.pk]) + quote(member)


def _recordings(attempt: Attempt) -> list[RecordingLinks]:
    urls: dict[str, dict[Side, str | None]] = defaultdict(lambda: dict.fromkeys(Side))
    # Without a sound index the videos are still among the files.
    with suppress(BadInput), open_evidence(stored_path(attempt.evidence)) as files:
        for block in files.blocks():
            for path in filter(str.isprintable, files.paths(block, VIDEO_SUFFIX)):
                urls[block.scenario][block.side] = reverse("recording", args=[attempt.pk, path])
    virtual = bool(attempt.device and attempt.device.virtual)
    return [RecordingLinks(name, urls[name], virtual) for name in islice(urls, _MAX_RECORDINGS)]


def _ranges_of(readings: Sequence[Vitals]) -> list[VitalsRange]:
    ranges = []
    for label, field, unit, least_span in _READINGS:
        values = [value for vitals in readings if (value := getattr(vitals, field)) is not None]
        if values:
            ends = dict.fromkeys(f"{end:,.0f}" for end in (min(values), max(values)))
            points = plot_sparkline(values, least_span) if min(values) < max(values) else []
            ranges.append(VitalsRange(label, f"{' to '.join(ends)}{unit}", " ".join(points)))
    return ranges
