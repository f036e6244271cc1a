"""Logs and tallies what happens to jobs, attempts and phones, once it is committed."""

import logging
from collections.abc import Callable, Mapping
from copy import copy
from datetime import timedelta
from typing import TypeVar

from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from devices.models import Device, FleetEvent
from scheduler.models import Attempt, Job, Priority
from web.metrics.models import Tally
from web.metrics.tallies import observe, tally

logger = logging.getLogger("events")

NO_POOL = "(none)"
"""For an attempt that no phone took, and a phone that has not said what it is."""

Row = TypeVar("Row", Job, Attempt, FleetEvent)
Fields = frozenset[str] | None


@receiver(post_save, sender=Job)
def _job_saved(instance: Job, created: bool, raw: bool, update_fields: Fields, **_: object) -> None:
    if created and not raw:
        _after_commit(_job_queued, instance)
    elif _saves_state(raw, update_fields) and not instance.is_open:
        _after_commit(_job_ended, instance)


@receiver(post_save, sender=Attempt)
def _attempt_saved(
    instance: Attempt, created: bool, raw: bool, update_fields: Fields, **_: object
) -> None:
    if not created and _saves_state(raw, update_fields):
        if instance.state == Attempt.State.LEASED:
            _after_commit(_attempt_leased, instance)
        elif instance.state in Attempt.ENDED:
            _after_commit(_attempt_ended, instance)


@receiver(post_save, sender=FleetEvent)
def _fleet_event_saved(instance: FleetEvent, created: bool, raw: bool, **_: object) -> None:
    if created and not raw:
        _after_commit(_fleet_changed, instance)


def _saves_state(raw: bool, update_fields: Fields) -> bool:
    return not raw and (update_fields is None or "state" in update_fields)


def _after_commit(record: Callable[[Row], None], row: Row) -> None:
    """A fault in the recording is logged, and costs the change nothing."""
    as_saved = copy(row)
    transaction.on_commit(lambda: record(as_saved), robust=True)


def _job_queued(job: Job) -> None:
    about = {"job": job.pk, "project": job.project.name, "kind": job.kind}
    _log(logging.INFO, "queued", about | {"priority": Priority(job.priority).label})


def _job_ended(job: Job) -> None:
    project, stored = job.project.name, job.comparison
    if stored is None or job.ended_at is None:
        return
    if job.state == Job.State.CANCELLED:
        verdict = "cancelled"
    else:
        verdict = stored.verdict if stored.measured else "none"
    about = {"job": job.pk, "project": project, "verdict": verdict}
    _log(logging.INFO, "ended", about, stored.sentence)
    tally(Tally.Of.JOBS, project, verdict)
    if job.state == Job.State.FINISHED:
        observe(Tally.Of.JOB_DURATIONS, Priority(job.priority).label, job.ended_at - job.created_at)
    # Counted here, because an attempt that is cancelled with its job sends no signal.
    leases = job.attempts.values_list("leased_at", "ended_at")
    took = sum((end - start for start, end in leases if start and end), timedelta())
    tally(Tally.Of.PHONE_TIME, project, took=took)


def _attempt_leased(attempt: Attempt) -> None:
    waited = (attempt.leased_at or attempt.created_at) - attempt.created_at
    about = _about(attempt, _phone_of(attempt))
    _log(logging.INFO, "leased", about | {"waited_s": round(waited.total_seconds())})
    observe(Tally.Of.WAITS, Priority(attempt.priority).label, waited)


def _attempt_ended(attempt: Attempt) -> None:
    phone, fault = _phone_of(attempt), attempt.result_json.get("fault")
    about, pool = _about(attempt, phone), (phone and phone.pool) or NO_POOL
    if fault and attempt.state != Attempt.State.CANCELLED:
        _log(logging.WARNING, attempt.state, about | {"owner": fault["owner"]}, fault["message"])
        tally(Tally.Of.FAULTS, pool, fault["owner"])
    else:
        _log(logging.INFO, attempt.state, about, fault["message"] if fault else "")
    if attempt.state != Attempt.State.CANCELLED:
        tally(Tally.Of.ATTEMPTS, pool, attempt.state)


def _fleet_changed(event: FleetEvent) -> None:
    about = {"host": event.host.name, "device": event.device and str(event.device), "by": event.by}
    _log(logging.WARNING if event.needs_a_hand else logging.INFO, event.kind, about, str(event))


def _phone_of(attempt: Attempt) -> Device | None:
    phones = Device.objects.select_related("host").only("serial", "pool", "host__name")
    return phones.get(pk=attempt.device_id) if attempt.device_id else None


def _about(attempt: Attempt, phone: Device | None) -> dict[str, object]:
    return {"job": attempt.job_id, "device": phone and str(phone), "attempt": attempt.number}


def _log(level: int, event: str, about: Mapping[str, object], message: str = "") -> None:
    known = {name: value for name, value in about.items() if value not in (None, "")}
    logger.log(level, "%s", message, extra={"about": {"event": event} | known})
