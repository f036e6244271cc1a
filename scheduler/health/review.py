"""The background work on health: gathers the evidence, and acts on what is decided from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Count, F, Max, Min, Q

from analysis.stats.phone_deviation import WorkTiming, phone_deviations
from devices.inventory.problems import HealthProblem
from devices.models import AttemptSummary, Device, HealthSample
from scheduler.health.attempt_summaries import record_summaries, summaries_of
from scheduler.health.calibrations import judge_calibrations, order_calibrations
from scheduler.health.diagnosis import (
    HOT_C,
    Diagnosis,
    Heat,
    diagnose_heat,
    diagnose_pace,
    limit_quarantines,
)
from scheduler.health.failures import PastAttempt, diagnose_failures, records
from scheduler.health.monitor import notice_trouble
from scheduler.health.quarantine import clear_suspicion, quarantine, suspect

_HEAT_WINDOW = timedelta(minutes=30)
_REST_PER_PHONE = timedelta(seconds=1)
"""Comparing a pool takes time in step with its size, so a large one is compared less often."""


def review_health(now: datetime) -> None:
    """Judges every phone and acts on it. Safe at any time, and in several processes at once."""
    notice_trouble(now)
    judge_calibrations(now)
    record_summaries(now)
    devices = Device.objects.exclude(duty=Device.Duty.RETIRED).exclude(pool="")
    lean = devices.select_related("host").defer("profile_json", "vitals_json", "onboarding_json")
    pools = defaultdict(list)
    for device in (fleet := list(lean)):
        pools[device.pool].append(device)
    hot = _diagnose_heat(fleet, now)
    with_news = set(
        AttemptSummary.objects.filter(weighed=False).values_list("device__pool", flat=True)
    )
    for pool, phones in pools.items():
        is_due = pool in with_news and _has_rested(phones, now)
        _act(phones, _compare(pool, phones, now) if is_due else None, hot, now)
    order_calibrations(now)


def _has_rested(phones: Sequence[Device], now: datetime) -> bool:
    last = max((phone.compared_at for phone in phones if phone.compared_at), default=None)
    return last is None or abs(now - last) >= _REST_PER_PHONE * len(phones)


def _compare(pool: str, phones: Sequence[Device], now: datetime) -> dict[int, Diagnosis]:
    """Stores each phone's figures on the way."""
    AttemptSummary.objects.filter(weighed=False, device__pool=pool).update(weighed=True)
    summaries = list(summaries_of(pool, now))
    found = phone_deviations(
        [(it.device_id, [WorkTiming(*pace) for pace in it.paces]) for it in summaries]
    )
    faults = records(
        [PastAttempt(it.device_id, it.job, it.shard, it.fault, it.at) for it in summaries]
    )
    diagnoses = {}
    for phone in phones:
        deviation, record = found.get(phone.pk), faults.get(phone.pk)
        Device.objects.filter(pk=phone.pk, returned_at=phone.returned_at).update(
            deviation_pct=round(deviation.level_pct, 2) if deviation else None,
            spread_ratio=round(deviation.spread_ratio, 2) if deviation else None,
            compared_blocks=deviation.blocks if deviation else 0,
            failure_rate_pct=round(record.failure_rate_pct, 1) if record else None,
            compared_at=now,
        )
        failing = diagnose_failures(record) if record else None
        if diagnosis := failing or (diagnose_pace(deviation) if deviation else None):
            diagnoses[phone.pk] = diagnosis
    return diagnoses


def _diagnose_heat(fleet: Sequence[Device], now: datetime) -> dict[int, Diagnosis]:
    """Diagnoses hot phones against their host's others or, failing those, their pool."""
    samples = HealthSample.objects.filter(at__gte=now - _HEAT_WINDOW, temperature_c__isnull=False)
    unspent = samples.filter(Q(device__returned_at=None) | Q(at__gt=F("device__returned_at")))
    rows = unspent.values_list("device").annotate(
        low=Min("temperature_c"),
        n=Count("id"),
        idle=Count("id", filter=Q(busy=False)),
        first=Min("at"),
        last=Max("at"),
    )
    heats = {pk: Heat(low, n, idle, last - first) for pk, low, n, idle, first, last in rows}
    measured = [phone for phone in fleet if phone.pk in heats]
    diagnoses = {}
    for phone in (phone for phone in measured if heats[phone.pk].coolest_c >= HOT_C):
        others = [other for other in measured if other is not phone]
        beside = [other for other in others if other.host_id == phone.host_id]
        beside = beside or [other for other in others if other.pool == phone.pool]
        if found := diagnose_heat(heats[phone.pk], [heats[it.pk].coolest_c for it in beside]):
            diagnoses[phone.pk] = found
    return diagnoses


def _act(
    phones: Sequence[Device],
    compared: Mapping[int, Diagnosis] | None,
    hot: Mapping[int, Diagnosis],
    now: datetime,
) -> None:
    """Quarantines, warns of or clears each phone. `compared` is None if the pool was not."""
    at_work = [phone for phone in phones if phone.quarantined_at is None]
    diagnoses = {}
    for phone in at_work:
        # Heat comes first, since it may explain the rest.
        if found := [it[phone.pk] for it in (hot, compared or {}) if phone.pk in it]:
            diagnoses[phone.pk] = min(found, key=lambda diagnosis: bool(diagnosis.doubt))
        elif phone.ailment and (compared is not None or phone.ailment == HealthProblem.HOT):
            clear_suspicion(phone)
    present = [
        phone
        for phone in phones
        if phone.duty == Device.Duty.IN_SERVICE and phone.state != Device.State.OFFLINE
    ]
    serving = {phone.pk for phone in present if phone.quarantined_at is None}
    # One that is merely unplugged will be back, and may be all that the pool has.
    serving |= {it.pk for it in at_work if it.pk in diagnoses and it.duty == Device.Duty.IN_SERVICE}
    out = sum(phone.quarantined_at is not None for phone in present)
    by_id = {phone.pk: phone for phone in at_work}
    for pk, diagnosis in limit_quarantines(diagnoses, serving, out).items():
        (suspect if diagnosis.doubt else quarantine)(by_id[pk], diagnosis, now)
