"""Queues a job's explanation for the worker, and reads it back."""

from datetime import datetime

from analysis.explaining.blocks import INDEX
from analysis.explaining.explanation import Explanation
from analysis.explaining.verdict import with_explanation
from analysis.models import StoredExplanation
from analysis.stats.comparison import Comparison, Verdict
from scheduler.evidence import evidence_files
from scheduler.models import Attempt, Job

_NO_EVIDENCE = (
    "No evidence came with the result, so the regression could not be explained. "
    "Check the agent's free disk space, and any proxy's limit on uploads."
)


def ask_for_explanation(attempt: Attempt, now: datetime) -> None:
    """The first phone's evidence explains a job. A second phone only confirms its red."""
    if not (attempt.sample_set and attempt.evidence) or attempt.confirms_id:
        return
    names = {file.filename for file in evidence_files(attempt)}
    # A zip that lists nothing is damaged, which the explanation will say.
    if INDEX in names or not names:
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
    explanation = stored.explanation if stored else _without_evidence(job, comparison)
    return with_explanation(comparison, explanation, gate=gate)


def _without_evidence(job: Job, comparison: Comparison) -> Explanation:
    """An agent leaves it out if it has no room to pack it, or a proxy finds it too large."""
    first = job.attempts.filter(retried=False, confirms=None)
    if comparison.verdict is Verdict.REGRESSED and first.filter(evidence="").exists():
        return Explanation(warnings=(_NO_EVIDENCE,))
    return Explanation()
