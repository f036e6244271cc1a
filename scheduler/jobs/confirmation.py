"""Has a second phone of the pool measure a red again, if one is free."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction

from analysis.stats.caveats import UNCONFIRMED
from analysis.stats.comparison import Comparison, Verdict
from scheduler.dispatch.phones import fleet
from scheduler.dispatch.policy.matching import candidates
from scheduler.jobs.attempts import lock_job, next_number, queue_attempt
from scheduler.models import Attempt, Job

PATIENCE = timedelta(seconds=20)
"""The phone was free. If it has not taken the attempt by then, other work got there first."""


def wants_confirmation(job: Job, comparison: Comparison) -> bool:
    """A bisection confirms its own findings."""
    return comparison.verdict is Verdict.REGRESSED and job.kind != Job.Kind.BISECTION


@transaction.atomic
def queue_confirmations(
    job: Job, shards: Sequence[Attempt], comparison: Comparison, now: datetime
) -> bool:
    """One for each shard that is red. False if no second phone is free, so the job should end."""
    job = lock_job(job.pk)
    if not job.is_open or job.attempts.exclude(confirms=None).exists():
        return True
    red = list(dict.fromkeys(metric.scenario for metric in comparison.regressions))
    phones, queued = fleet(now), False
    for first in shards:
        only = [name for name in red if first.only is None or name in first.only]
        if not (only and first.sample_set):
            continue
        needs = first.needs.like(first.sample_set.pool, first.rooted)
        needs = needs.model_copy(update={"barred": first.device_id})
        if any(phone.free for phone in candidates(needs, phones)):
            queue_attempt(
                job,
                next_number(job),
                needs,
                now,
                shard=first.shard,
                only=only,
                policy_json=first.policy_json,
                confirms=first,
                patience=PATIENCE,
            )
            queued = True
    return queued


def unconfirmed(job: Job, comparison: Comparison, confirmations: Sequence[Attempt]) -> Comparison:
    """The first phone's verdict, saying why it stands alone."""
    why = "the job asked for one phone" if job.serial else "none of the pool was free"
    if faulted := next((it for it in confirmations if it.device and it.result.fault), None):
        why = f"the attempt on {faulted.device} met a fault"
    warning = f"{UNCONFIRMED}: {why}."
    return comparison.model_copy(update={"warnings": (*comparison.warnings, warning)})
