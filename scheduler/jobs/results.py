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
from devices.protocol.messages import AttemptResult, Work
from scheduler.dispatch.durations import durations_in
from scheduler.dispatch.stored_baselines import checked_against_stored, suite_fingerprint
from scheduler.events import log_attempt_ended
from scheduler.jobs.attempts import follow_up, lock_job
from scheduler.jobs.finalize import conclude
from scheduler.jobs.result_checks import checked_for_gaps
from scheduler.models import Attempt
from scheduler.storage.files import store_file


class LeaseGone(Exception):
    """The attempt expired or was cancelled, or was never this host's."""


def accept_result(
    host: Host, attempt_id: UUID, result: AttemptResult, evidence: Path | None, now: datetime
) -> None:
    """A result that is sent again is accepted, and changes nothing."""
    attempt = _held_attempt(host, attempt_id)
    if attempt.state == Attempt.State.LEASED:
        evidence_sha256 = _store_evidence(evidence) if evidence else ""
        with transaction.atomic():
            job = lock_job(attempt.job_id)
            attempt = _held_attempt(host, attempt_id)
            attempt.job = job
            if attempt.state == Attempt.State.LEASED:
                _store_result(attempt, result, evidence_sha256, now)
    conclude(attempt.job, now)


def _held_attempt(host: Host, attempt_id: UUID) -> Attempt:
    attempts = Attempt.objects.filter(state__in=[Attempt.State.LEASED, *Attempt.REPORTED])
    attempt = attempts.filter(pk=attempt_id, device__host=host).first()
    if attempt is None:
        raise LeaseGone
    return attempt


def _store_evidence(path: Path) -> str:
    """Even if it is damaged: to refuse it would lose the samples too."""
    sha256 = sha256_of(path)
    store_file(path, sha256)
    return sha256


def _store_result(attempt: Attempt, result: AttemptResult, evidence: str, now: datetime) -> None:
    result = checked_for_gaps(attempt, checked_against_stored(attempt, result))
    attempt.state = Attempt.State.FAULTED if result.fault else Attempt.State.MEASURED
    attempt.result_json = result.model_dump(mode="json", exclude={"measurements", "durations_s"})
    attempt.evidence = evidence
    attempt.ended_at = now
    attempt.sample_set = None if result.fault else _store_sample_set(attempt, result, now)
    attempt.durations_s = {} if result.fault else durations_in(result)
    attempt.save()
    log_attempt_ended(attempt)
    if result.fault:
        follow_up(attempt, result.fault, now)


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
