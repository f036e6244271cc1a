"""Queues a job's explanation for the worker, and reads it back."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from analysis.explaining.blocks import INDEX
from analysis.explaining.explanation import Explanation
from analysis.explaining.verdict import with_explanation
from analysis.models import StoredExplanation
from analysis.stats.comparison import Comparison, Verdict
from scheduler.models import Attempt, Job
from scheduler.storage.evidence import evidence_files
from scheduler.tasks.wakeups import Chore, wake

_NO_EVIDENCE = (
    "No evidence came with the result, so the regression could not be explained. "
    "Check the agent's free disk space, and any proxy's limit on uploads."
)


def ask_for_explanation(shards: Sequence[Attempt], now: datetime) -> bool:
    """False if they have no evidence. It is explained together, and filed under the first shard.

    A second phone only confirms a red, so its evidence has no part in it.
    """
    if first := next(filter(_is_explainable, with_evidence(shards)), None):
        StoredExplanation.objects.get_or_create({"due_at": now}, sample_set=first.sample_set)
        wake(Chore.EXPLAIN)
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


def explained(
    job: Job, shards: Sequence[Attempt], comparison: Comparison, stored: StoredExplanation | None
) -> Comparison:
    # A bisection asks only whether one scenario got slower.
    gate = job.work.suite.behaviour.gate and job.kind == Job.Kind.CHANGE
    explanation = stored.explanation if stored else Explanation()
    if _lacks_evidence(shards, comparison):
        warnings = (*explanation.warnings, _NO_EVIDENCE)
        explanation = explanation.model_copy(update={"warnings": warnings})
    return with_explanation(comparison, explanation, gate=gate)


def _lacks_evidence(shards: Sequence[Attempt], comparison: Comparison) -> bool:
    """An agent leaves it out if it has no room to pack it, or a proxy finds it too large."""
    if comparison.verdict is not Verdict.REGRESSED:
        return False
    red = {metric.scenario for metric in comparison.regressions}
    return any(not it.only or red.intersection(it.only) for it in shards if not it.evidence)
