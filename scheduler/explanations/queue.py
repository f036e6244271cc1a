"""Queues a job's explanation for the worker, and reads it back."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from analysis.explanations.blocks import INDEX
from analysis.models import StoredExplanation
from scheduler.models import Attempt, Job
from scheduler.storage.evidence import evidence_files
from scheduler.tasks.wakeups import Task, wake


def ask_for_explanation(shards: Sequence[Attempt], now: datetime) -> bool:
    """Queues one explanation for all shards, under the first. False if they have no evidence.

    A second phone only confirms a red, so its evidence has no part in it.
    """
    if first := next(filter(_is_explainable, with_evidence(shards)), None):
        StoredExplanation.objects.get_or_create({"due_at": now}, sample_set=first.sample_set)
        wake(Task.EXPLAIN)
    return first is not None


def with_evidence(shards: Iterable[Attempt]) -> list[Attempt]:
    return [shard for shard in shards if shard.sample_set_id and shard.evidence]


def _is_explainable(attempt: Attempt) -> bool:
    names = {file.filename for file in evidence_files(attempt)}
    # A zip that lists nothing is damaged, which the explanation will say.
    return INDEX in names or not names


def stored_explanation(job: Job) -> StoredExplanation | None:
    return StoredExplanation.objects.filter(
        sample_set__in=job.attempts.values("sample_set")
    ).first()


def awaits_explanation(job: Job) -> bool:
    stored = stored_explanation(job)
    return stored is not None and stored.explanation_json is None
