"""Gives a host's free phones the work whose turn it is."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction

from analysis.history.gates import with_gates
from devices.protocol.messages import Fault, Lease, Work
from scheduler.database_errors import is_transient
from scheduler.dispatch.older_agents import work_for_older_agent
from scheduler.dispatch.phones import STILL_POLLING, fleet, free_fleet, free_phones_of
from scheduler.dispatch.policy.fairness import QueueEntry
from scheduler.dispatch.policy.matching import FleetPhone, can_take, candidates, choose
from scheduler.dispatch.queue import lane_heads, ordered
from scheduler.dispatch.shards import split
from scheduler.dispatch.stored_baselines import stored_scenarios, with_stored_before
from scheduler.events import log_attempt_leased
from scheduler.jobs.advance import end_unmeasured
from scheduler.jobs.attempts import lock_job, run_timeout
from scheduler.jobs.derived.derive import without_recordings
from scheduler.models import Attempt, Job

logger = logging.getLogger(__name__)


def lease_end(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.LEASE_S)


def claim(host_id: int, now: datetime) -> Iterator[Lease]:
    """Yields leases for a host's free phones. Reads the fleet only if work waits for them."""
    free = {phone.id: phone for phone in free_phones_of(host_id, now)}
    phones: list[FleetPhone] = []
    while free and (requests := _in_reach(list(free.values()), now)):
        # A retry waits for a busy phone rather than go back to one that failed it.
        if any(free.keys() & set(request.needs.failed_on) for request in requests):
            phones = fleet(now)
        phones = phones or free_fleet(now)
        pairs = ((request, _phone_for(request, free, phones, now)) for request in requests)
        if not (pair := next(((request, phone) for request, phone in pairs if phone), None)):
            return
        request, phone = pair
        try:
            granted = _lease_or_fail(request, phone, phones, now)
        except IntegrityError:
            return  # Another poll of this host has taken the phone, and will see to the others.
        if granted:
            del free[phone.id]
            phones = [replace(it, free=False) if it is phone else it for it in phones]
            yield granted


def _in_reach(free: Sequence[FleetPhone], now: datetime) -> list[QueueEntry]:
    heads = [head for head in lane_heads() if any(can_take(it, head.needs) for it in free)]
    return ordered(heads, {phone.pool for phone in free}, now)


def _phone_for(
    request: QueueEntry, free: dict[int, FleetPhone], phones: Sequence[FleetPhone], now: datetime
) -> FleetPhone | None:
    # Its lane waits with it, so the preferred phone has only a few polls' time to ask.
    may_wait = request.created_at is not None and now < request.created_at + STILL_POLLING
    if not (may_wait or request.needs.failed_on):
        # Matching every free phone for each claim would slow claims just when many phones wait.
        # Of the others it only matters whether one is hardware.
        hardware = (it for it in phones if not it.profile.virtual and it.id not in free)
        phones = [*(it for it in phones if it.id in free), *islice(hardware, 1)]
    fitting = [it for it in candidates(request.needs, phones) if it.free]
    here = [it for it in fitting if it.id in free]
    if not here or len(fitting if may_wait else here) == 1:
        return next(iter(here), None)
    preferred = [request.meant_for] if request.meant_for else _with_stored_before(request, now)
    return choose(fitting, free, preferred, may_wait)


def _with_stored_before(request: QueueEntry, now: datetime) -> list[int]:
    attempt = Attempt.objects.select_related("job").get(pk=request.attempt)
    try:
        return list(stored_scenarios(attempt, now))
    except ValueError:
        return []  # Its work cannot be read, which leasing it will report.


def _lease_or_fail(
    request: QueueEntry, phone: FleetPhone, phones: Sequence[FleetPhone], now: datetime
) -> Lease | None:
    """Leases an attempt, or faults it, so that one bad job cannot stop every poll."""
    try:
        return _lease(request, phone, phones, now)
    except Exception as error:
        if is_transient(error) or isinstance(error, IntegrityError):
            raise
        logger.exception("Could not lease job %s", request.job)
        message = f"The job could not be handed to a phone, through a fault in Pacegate: {error!r}"
        with transaction.atomic():
            lock_job(request.job)
            if attempt := _still_waiting(request.attempt):
                fault = Fault(owner="lab", message=message)
                end_unmeasured(attempt, Attempt.State.FAULTED, fault, now)
        return None


@transaction.atomic
def _lease(
    request: QueueEntry, phone: FleetPhone, phones: Sequence[FleetPhone], now: datetime
) -> Lease | None:
    """Grants a lease. The job's lock says who won the attempt, and a constraint who the phone."""
    job = lock_job(request.job)
    if not (attempt := _still_waiting(request.attempt)):
        return None
    attempt.job = job
    attempt.state, attempt.device_id = Attempt.State.LEASED, phone.id
    attempt.os_build, attempt.rooted = phone.profile.fingerprint, phone.rooted
    attempt.leased_at = attempt.progressed_at = now
    attempt.expires_at, attempt.run_ends_at = lease_end(now), now + run_timeout(job)
    if attempt.policy_json is None:
        policy = with_gates(job.work.policy, job.project, phone.pool)
        attempt.policy_json = policy.model_dump(mode="json")
    attempt.save()
    log_attempt_leased(attempt)
    split(attempt, phone, phones, now)
    job.state, job.started_at = Job.State.RUNNING, job.started_at or now
    job.save(update_fields=["state", "started_at"])
    work = _work_of(attempt)
    if phone.profile.agent_revision:
        work = with_stored_before(work, attempt, phone.pool, now)
    else:
        work = work_for_older_agent(work, job)
    work = work.model_copy(update={"suite": work.suite.for_agent()})
    return Lease(
        attempt=attempt.pk,
        job=str(job.pk),
        serial=phone.serial,
        work=work,
        project=job.project.name,
    )


def _still_waiting(attempt_id: UUID) -> Attempt | None:
    attempt = Attempt.objects.get(pk=attempt_id)
    return attempt if attempt.state == Attempt.State.WAITING else None


def _work_of(attempt: Attempt) -> Work:
    work = attempt.job.work
    if attempt.confirms_id:
        work = without_recordings(work)
    if attempt.takes_the_rest:
        work = work.model_copy(update={"all_but": tuple(attempt.scenarios_elsewhere)})
    elif attempt.only:
        work = work.model_copy(update={"only": tuple(attempt.only)})
    return work.model_copy(update={"policy": attempt.policy})
