"""Takes an attempt's result from its agent, exactly once."""

from datetime import datetime
from functools import partial
from pathlib import Path
from uuid import UUID

from django.db import transaction

from analysis.fingerprints import sha256_of
from analysis.models import SampleSet
from analysis.results.store import store_samples
from analysis.stats.samples import Side
from devices.models import Device, Host
from devices.protocol.messages import AttemptResult, Fault, Work
from scheduler.dispatch.durations import durations_in
from scheduler.dispatch.memories import suite_fingerprint
from scheduler.dispatch.stored_baselines import checked_against_stored
from scheduler.events import log_attempt_ended
from scheduler.jobs.advance import advance, handle_fault
from scheduler.jobs.attempts import lock_job
from scheduler.models import Attempt
from scheduler.storage.files import store_file


class LeaseGone(Exception):
    """The attempt expired or was cancelled, or was never this host's."""


def accept_result(
    host: Host, attempt_id: UUID, result: AttemptResult, evidence: Path | None, now: datetime
) -> None:
    """Stores a result and advances its job. One that is sent again changes nothing."""
    attempt = _held_attempt(host, attempt_id)
    if attempt.state == Attempt.State.LEASED:
        evidence_sha256 = _store_evidence(evidence) if evidence else ""
        with transaction.atomic():
            job = lock_job(attempt.job_id)
            attempt = _held_attempt(host, attempt_id)
            attempt.job = job
            if attempt.state == Attempt.State.LEASED:
                _store_result(attempt, result, evidence_sha256, now)
    advance(attempt.job, now)


def _held_attempt(host: Host, attempt_id: UUID) -> Attempt:
    attempts = Attempt.objects.filter(state__in=[Attempt.State.LEASED, *Attempt.REPORTED])
    attempt = attempts.filter(pk=attempt_id, device__host=host).first()
    if attempt is None:
        raise LeaseGone
    return attempt


def _store_evidence(path: Path) -> str:
    """Stores it even if it is damaged, since to refuse it would lose the samples too."""
    sha256 = sha256_of(path)
    store_file(path, sha256)
    return sha256


def _store_result(attempt: Attempt, result: AttemptResult, evidence: str, now: datetime) -> None:
    result = _checked_for_gaps(attempt, checked_against_stored(attempt, result))
    attempt.state = Attempt.State.FAULTED if result.fault else Attempt.State.MEASURED
    attempt.result_json = result.model_dump(mode="json", exclude={"measurements", "durations_s"})
    attempt.evidence = evidence
    attempt.ended_at = now
    attempt.sample_set = None if result.fault else _store_sample_set(attempt, result, now)
    attempt.durations_s = {} if result.fault else durations_in(result)
    attempt.save()
    log_attempt_ended(attempt)
    if result.fault:
        handle_fault(attempt, result.fault, now)


def _store_sample_set(attempt: Attempt, result: AttemptResult, now: datetime) -> SampleSet:
    work = attempt.job.work
    device = Device.objects.select_related("host").get(attempts=attempt)
    sample_set = SampleSet.objects.create(
        device=str(device),
        pool=device.pool,
        os_fingerprint=attempt.os_build,
        conditions_json=attempt.result_json["conditions"],
        created_at=now,
    )
    sample_set.screened_against.add(*attempt.stored_samples.values_list("pk", flat=True))
    for side in Side:
        blocks = result.measurements.of(side)
        store_samples(attempt.job.project, sample_set, side, blocks, partial(_origin, work, side))
    return sample_set


def _origin(work: Work, side: Side, scenario: str) -> dict[str, object]:
    spec = work.side(side)
    return {
        "build": spec.build,
        "tests": spec.tests or "",
        "flags": spec.flags,
        "suite_fingerprint": suite_fingerprint(work, scenario),
    }


def _checked_for_gaps(attempt: Attempt, result: AttemptResult) -> AttemptResult:
    """Faults a result with the wrong scenarios. Adds new tests to `only`, which is not saved."""
    if result.fault:
        return result
    expected = set(attempt.scenarios)
    failed = {failure.scenario for failure in result.failures}
    measured = {samples.scenario for samples in result.measurements.after}
    failed |= {gap.scenario for gap in result.unjudged} & expected
    # A failure outside the suite's scenarios is its set-up's, which leaves all of them unmeasured.
    missing = set() if failed - expected else expected - failed - measured
    if missing and not _was_guessed(attempt):
        return _refused(result, f"The agent sent no result for {', '.join(sorted(missing))}.")
    if not attempt.only or attempt.confirms_id:
        return result
    unplanned = measured - expected
    extra = unplanned & set(attempt.scenarios_elsewhere) if attempt.takes_the_rest else unplanned
    if extra:
        names = ", ".join(sorted(extra))
        return _refused(result, f"The agent also sent {names}, which another phone measures.")
    if _was_guessed(attempt) and measured:
        attempt.only = [it for it in attempt.only if it in measured | failed] + sorted(unplanned)
    return result


def _was_guessed(attempt: Attempt) -> bool:
    """Whether its names are an earlier job's, of which the commit may have removed some."""
    return bool(attempt.only) and not attempt.confirms_id and not attempt.job.work.suite.scenarios


def _refused(result: AttemptResult, message: str) -> AttemptResult:
    """Returns it with a fault that is the agent's, and says nothing of its phone."""
    fault = Fault(owner="lab", message=message, spares_phone=True)
    return result.model_copy(update={"fault": fault})
