"""Asks for a job's explanation, reads it back, and takes the backend traces that it joins."""

from datetime import datetime
from pathlib import Path

from django.db import transaction

from analysis.errors import BadInput
from analysis.explaining.blocks import INDEX
from analysis.explaining.explanation import Explanation
from analysis.explaining.verdict import with_explanation
from analysis.formats.text import read_bytes
from analysis.limits import MAX_BACKEND_FILES, MAX_SPANS_PER_FILE
from analysis.models import StoredExplanation
from analysis.stats.comparison import Comparison
from analysis.traces.readers import TraceFile, TraceFormat, read_traces
from scheduler.attempts import lock_job
from scheduler.evidence import evidence_files
from scheduler.files import sha256_of, store_file
from scheduler.models import Attempt, Job

_BACKEND_FORMATS = (TraceFormat.OTLP, TraceFormat.JAEGER, TraceFormat.ZIPKIN)


def ask_for_explanation(attempt: Attempt, now: datetime) -> None:
    """The first phone's evidence explains a job. A second phone only confirms its red."""
    has_index = any(file.filename == INDEX for file in evidence_files(attempt))
    if attempt.sample_set and has_index and not attempt.confirms_id:
        StoredExplanation.objects.create(sample_set=attempt.sample_set, due_at=now)


def stored_explanation(job: Job) -> StoredExplanation | None:
    return StoredExplanation.objects.filter(sample_set__attempt__job=job).first()


def explained(job: Job, comparison: Comparison) -> Comparison | None:
    """None while the explanation is still to come: the verdict may depend on it."""
    stored = stored_explanation(job)
    if stored and stored.explanation_json is None:
        return None
    # A bisection asks only whether one scenario got slower.
    gate = job.work.suite.behaviour.gate and job.kind == Job.Kind.CHANGE
    return with_explanation(comparison, stored.explanation if stored else Explanation(), gate=gate)


def add_backend_traces(job: Job, path: Path, now: datetime) -> TraceFile:
    """The explanation is then worked out again. A file that came before changes nothing."""
    file = read_traces(read_bytes(path), path.name)
    if file.format not in _BACKEND_FORMATS:
        raise BadInput(
            f"{path.name} is {file.format}, which has no trace ids to join by. "
            "Send OTLP JSON, Jaeger or Zipkin v2."
        )
    sha256 = sha256_of(path)
    with transaction.atomic():
        job = lock_job(job.pk)
        if sha256 in job.backend_traces:
            return file
        job.backend_traces[sha256] = file.span_count
        _check_room(job)
        store_file(path, sha256)
        job.save(update_fields=["backend_traces"])
        StoredExplanation.objects.filter(sample_set__attempt__job=job).update(due_at=now, tries=0)
    return file


def _check_room(job: Job) -> None:
    spans = sum(job.backend_traces.values())
    if len(job.backend_traces) > MAX_BACKEND_FILES or spans > MAX_SPANS_PER_FILE:
        raise BadInput(
            f"A job takes up to {MAX_BACKEND_FILES} files of backend traces, with "
            f"{MAX_SPANS_PER_FILE:,} spans in all. Export only the traces of this job."
        )
