"""Has idle phones compare a build with itself, and counts how often that turns red."""

import math
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from analysis.errors import BadInput
from analysis.stats.comparison import Verdict
from analysis.values import Value
from devices.models import Device
from scheduler.dispatch.phones import fleet, free_devices
from scheduler.dispatch.policy.matching import candidates
from scheduler.dispatch.queue import count_waiting, lane_heads
from scheduler.jobs.attempts import save_job
from scheduler.jobs.builds import require_files
from scheduler.jobs.derived.derive import StoredSide, derive, without_recordings
from scheduler.jobs.finalize import cancel
from scheduler.models import Attempt, Job, Priority

QUIET_FOR = timedelta(minutes=10)
ACTIVE_WITHIN = timedelta(days=7)
COUNTED_FOR = timedelta(days=90)
_Z_95 = 1.96


class FalseAlarms(Value):
    """Of the A/A checks of the last 90 days. A lab that has hardware counts only that."""

    jobs: int
    false_alarms: int
    rate_pct: float | None
    interval_pct: tuple[float, float] | None
    virtual: bool


def schedule_aa_checks(now: datetime) -> None:
    """Queues at most one check for each pool and period, in a pool that has been quiet."""
    every = timedelta(seconds=settings.AA_EVERY_S)
    if not every or lane_heads():
        return
    pools = set(free_devices(now).values_list("pool", flat=True).distinct())
    recent = _scheduled().filter(Q(created_at__gt=now - every) | Q(state__in=Job.OPEN))
    just_ended = Attempt.objects.filter(ended_at__gt=now - min(every, QUIET_FOR))
    pools -= set(recent.values_list("pool", flat=True))
    pools -= set(just_ended.values_list("device__pool", flat=True))
    for pool in sorted(pools):
        if source := _job_to_repeat(pool, now):
            _queue_check(source, pool, now)


def preempt_aa_checks(now: datetime) -> None:
    """Cancels a scheduled check whose phone could serve a job that has no other."""
    running = _scheduled().filter(state=Job.State.RUNNING)
    leases = Attempt.objects.filter(state=Attempt.State.LEASED, job__in=running)
    checks = {attempt.device_id: attempt.job for attempt in leases.select_related("job")}
    if not checks:
        return
    phones = fleet(now)
    for head in lane_heads():
        fitting = candidates(head.needs, phones)
        if any(phone.free for phone in fitting):
            continue
        held = [phone.id for phone in fitting if phone.id in checks]
        for device_id in held[: count_waiting([head], at_most=len(held))]:
            cancel(checks.pop(device_id), now, "The A/A check made way for a job that was waiting.")


def false_alarms(now: datetime) -> FalseAlarms:
    virtual = not Device.objects.filter(virtual=False).exclude(pool="").exists()
    measured = Attempt.objects.filter(
        job=OuterRef("pk"), sample_set__isnull=False, device__virtual=virtual
    )
    judged = Job.objects.filter(
        Exists(measured),
        kind=Job.Kind.AA,
        created_at__gte=now - COUNTED_FOR,
        comparison__measured=True,
    ).exclude(comparison__verdict=Verdict.FAILED)
    counts = judged.aggregate(
        jobs=Count("id"), red=Count("id", filter=Q(comparison__verdict=Verdict.REGRESSED))
    )
    jobs, red = counts["jobs"], counts["red"]
    return FalseAlarms(
        jobs=jobs,
        false_alarms=red,
        rate_pct=100 * red / jobs if jobs else None,
        interval_pct=_wilson_interval_pct(red, jobs) if jobs else None,
        virtual=virtual,
    )


def _wilson_interval_pct(hits: int, trials: int) -> tuple[float, float]:
    """Returns a 95% interval that, unlike the normal one, has a width when there are no hits."""
    middle = hits + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(hits * (trials - hits) / trials + _Z_95**2 / 4)
    low, high = (round(100 * (middle + side) / (trials + _Z_95**2), 6) for side in (-reach, reach))
    return abs(low), high


def _scheduled() -> QuerySet[Job]:
    """Returns the A/A checks that nobody asked for."""
    return Job.objects.filter(
        kind=Job.Kind.AA, priority=Priority.BACKGROUND, request_fingerprint="", rerun_of=None
    )


def _job_to_repeat(pool: str, now: datetime) -> Job | None:
    """Returns the pool's latest sound job of the active project that was checked longest ago."""
    sound = Job.objects.filter(
        kind=Job.Kind.CHANGE,
        created_at__gte=now - ACTIVE_WITHIN,
        comparison__sample_sets__pool=pool,
        comparison__comparison_json__failures=[],
    )
    latest = dict(sound.values_list("project").annotate(Max("id")))
    if not latest:
        return None
    checked = dict(_scheduled().filter(pool=pool).values_list("project").annotate(Max("id")))
    for project in sorted(latest, key=lambda project: checked.get(project, 0)):
        job = Job.objects.get(pk=latest[project])
        with suppress(BadInput):  # A project whose files are gone gives up its turn.
            require_files(job)
            return job
    return None


def _queue_check(source: Job, pool: str, now: datetime) -> None:
    side = StoredSide(source.after, source.after_tests)
    period = int(now.timestamp()) // settings.AA_EVERY_S
    job = derive(
        source,
        *(side, side),
        work=without_recordings(source.work),
        kind=Job.Kind.AA,
        priority=Priority.BACKGROUND,
        pool=pool,
        idempotency_key=f"aa/{period}/{pool}",
        created_at=now,
    )
    # Of two sweeps that come at once, the key lets one through.
    with suppress(IntegrityError), transaction.atomic():
        save_job(job)
