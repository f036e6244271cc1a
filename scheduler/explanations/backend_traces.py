"""Takes the traces of a job's backend, for its explanation to join."""

from datetime import datetime
from pathlib import Path

from django.db import transaction

from analysis.errors import BadInput
from analysis.fingerprints import sha256_of
from analysis.formats.text import read_bytes
from analysis.limits import MAX_BACKEND_FILES, MAX_SPANS_PER_FILE
from analysis.models import StoredExplanation
from analysis.traces.readers import TraceFile, TraceFormat, read_traces
from scheduler.jobs.attempts import lock_job
from scheduler.models import Job
from scheduler.storage.evidence import why_no_evidence
from scheduler.storage.files import hold_files, store_file
from scheduler.tasks.wakeups import Task, wake

_BACKEND_FORMATS = (TraceFormat.OTLP, TraceFormat.JAEGER, TraceFormat.ZIPKIN)


def add_backend_traces(job: Job, path: Path, now: datetime) -> TraceFile:
    """Stores a file and has the job explained again. A file that came before changes nothing."""
    file = read_traces(read_bytes(path), path.name)
    if file.format not in _BACKEND_FORMATS:
        raise BadInput(
            f"{path.name} is {file.format}, which has no trace ids to join by. "
            "Send OTLP JSON, Jaeger or Zipkin v2."
        )
    sha256 = sha256_of(path)
    _require_evidence(job)
    with transaction.atomic():
        job = lock_job(job.pk)
        if sha256 in job.backend_traces:
            store_file(path, sha256)  # Retention may have removed it.
            return file
        job.backend_traces[sha256] = file.span_count
        _check_room(job)
        store_file(path, sha256)
        job.save(update_fields=["backend_traces"])
        StoredExplanation.objects.filter(sample_set__attempt__job=job).update(due_at=now, tries=0)
        wake(Task.EXPLAIN)
    return file


def _require_evidence(job: Job) -> None:
    shards = list(job.shards.exclude(evidence=""))
    hold_files(shard.evidence for shard in shards)
    if why := next(filter(None, map(why_no_evidence, shards)), None):
        raise BadInput(why)


def _check_room(job: Job) -> None:
    spans = sum(job.backend_traces.values())
    if len(job.backend_traces) > MAX_BACKEND_FILES or spans > MAX_SPANS_PER_FILE:
        raise BadInput(
            f"A job takes up to {MAX_BACKEND_FILES} files of backend traces, with "
            f"{MAX_SPANS_PER_FILE:,} spans in all. Export only the traces of this job."
        )
