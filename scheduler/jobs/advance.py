"""Reads a job's state, and carries out the steps that `lifecycle.py` chooses for it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from django.conf import settings

from devices.protocol.messages import Fault
from scheduler.database_errors import is_transient
from scheduler.events import log_attempt_ended
from scheduler.explanations.queue import ask_for_explanation, stored_explanation
from scheduler.jobs.attempts import cancel_attempts, lab_faults, queue_confirmations, queue_retry
from scheduler.jobs.bases.verdicts import verdict_without_phone
from scheduler.jobs.finalize import finalize, give_up_if_due
from scheduler.jobs.lifecycle import JobState, JobStep, next_step
from scheduler.jobs.verdict import confirmed, explained, judge
from scheduler.models import Attempt, Job
from scheduler.storage import StorageUnavailable
from scheduler.tasks.isolation import log_and_continue


def advance(job: Job, now: datetime) -> None:
    """Takes a job as far as it can go. Safe at any time, and twice.

    What the job then waits for, an attempt or its explanation, calls this again when it is done.
    """
    with log_and_continue(f"judge {job}"):
        try:
            # Read first: an explanation is stored together with the attempts' restored stacks.
            stored = stored_explanation(job)
            attempts = list(job.attempts.filter(retried=False).select_related("sample_set"))
            state = JobState(
                is_open=job.is_open,
                awaits_base=job.base_due_at is not None,
                needs_phone=job.needs_phone,
                is_bisection_step=job.kind == Job.Kind.BISECTION,
                is_measuring=any(it.state in Attempt.OPEN for it in attempts),
                sought_second_phone=any(it.confirms_id for it in attempts),
            )
            if stored:
                is_pending = stored.explanation_json is None
                state = replace(state, explanation="pending" if is_pending else "settled")
            while (step := next_step(state)) is not JobStep.WAIT:
                state = _carry_out(step, state, job, attempts, now)
        except Exception as error:
            if not (is_transient(error) or isinstance(error, StorageUnavailable)):
                give_up_if_due(job, error, now)
            raise


def end_unmeasured(attempt: Attempt, state: Attempt.State, fault: Fault, now: datetime) -> None:
    """Ends an open attempt that sent no result. Needs its job's lock."""
    attempt.state, attempt.ended_at = state, now
    attempt.result_json = {"fault": fault.model_dump(mode="json")}
    attempt.save(update_fields=["state", "ended_at", "result_json"])
    log_attempt_ended(attempt)
    handle_fault(attempt, fault, now)


def handle_fault(attempt: Attempt, fault: Fault, now: datetime) -> None:
    """Takes the step that follows a fault, in the transaction that ends its attempt."""
    job = attempt.job
    tries_left = settings.MAX_ATTEMPTS - len(lab_faults(attempt)) if attempt.device_id else 0
    state = JobState(
        fault=fault.owner, tries_left=tries_left, sought_second_phone=bool(attempt.confirms_id)
    )
    _carry_out(next_step(state), state, job, [attempt], now)
    # The sweep looks for jobs to judge among the running ones alone, however long the queue is.
    states = set(job.attempts.filter(retried=False).values_list("state", flat=True))
    is_queued = states == {Attempt.State.WAITING}
    Job.objects.filter(pk=job.pk).update(state=Job.State.QUEUED if is_queued else Job.State.RUNNING)


def _carry_out(
    step: JobStep, state: JobState, job: Job, attempts: Sequence[Attempt], now: datetime
) -> JobState:
    """Takes one step, and returns the state that follows it."""
    shards = sorted((it for it in attempts if not it.confirms_id), key=lambda it: it.shard)
    second = [it for it in attempts if it.confirms_id]
    match step, state.comparison:
        case JobStep.RETRY, _:
            queue_retry(shards[0], now)
        case JobStep.CANCEL_SHARDS, _:
            cancel_attempts(job, now)
        case JobStep.PASS, _:
            finalize(job, verdict_without_phone(job), now)
            return replace(state, is_open=False)
        case JobStep.EXPLAIN, _:
            is_pending = ask_for_explanation(shards, now)
            return replace(state, explanation="pending" if is_pending else "settled")
        case JobStep.JUDGE, _:
            return replace(state, comparison=judge(shards))
        case JobStep.CONFIRM, comparison if comparison:
            is_queued = queue_confirmations(job, shards, comparison, now)
            return replace(state, sought_second_phone=True, is_measuring=is_queued)
        case JobStep.FINALIZE, comparison if comparison:
            if state.needs_confirmation:
                comparison = confirmed(job, comparison, second)
            finalize(job, comparison, now, [*shards, *second], partial(explained, job, shards))
            return replace(state, is_open=False)
    return state
