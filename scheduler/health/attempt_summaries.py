"""Sums up each attempt that has ended, and reads a pool's summaries back."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import islice

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from analysis.fingerprints import fingerprint
from analysis.models import StoredSamples
from analysis.stats.phone_deviation import WorkTiming, work_timing
from analysis.stats.units import is_time
from devices.models import AttemptSummary, Device
from devices.protocol.messages import KeyConditions
from scheduler.models import Attempt

COUNTS_FOR = timedelta(days=14)
_LATEST_OF_A_PHONE = 60
_MOST_PACES = 16
_COMMITTED_WITHIN = timedelta(minutes=10)
_BATCH = 50


def record_summaries(now: datetime) -> None:
    newest = AttemptSummary.objects.aggregate(at=Max("at"))["at"]
    since = min(newest, now) - _COMMITTED_WITHIN if newest else now - COUNTS_FOR
    recorded = AttemptSummary.objects.filter(attempt=OuterRef("pk"))
    new = Attempt.objects.filter(~Exists(recorded), ended_at__gte=since, state__in=Attempt.REPORTED)
    ids = iter(list(new.order_by("ended_at").values_list("id", flat=True)))
    while batch := list(islice(ids, _BATCH)):
        attempts = Attempt.objects.filter(pk__in=batch).select_related("sample_set")
        summaries = [summary for attempt in attempts if (summary := _summary_of(attempt))]
        summaries.sort(key=lambda summary: summary.attempt)  # Two reviews then insert in one order.
        AttemptSummary.objects.bulk_create(summaries, ignore_conflicts=True)


def summaries_of(pool: str, now: datetime) -> QuerySet[AttemptSummary]:
    """Returns each phone's latest, since its last return from quarantine."""
    summaries = AttemptSummary.objects.filter(device__pool=pool, at__gte=now - COUNTS_FOR)
    summaries = summaries.exclude(device__duty=Device.Duty.RETIRED)
    unspent = summaries.filter(Q(device__returned_at=None) | Q(at__gt=F("device__returned_at")))
    age = Window(RowNumber(), partition_by="device", order_by="-at")
    return unspent.alias(age=age).filter(age__lte=_LATEST_OF_A_PHONE)


def _summary_of(attempt: Attempt) -> AttemptSummary | None:
    fault = attempt.result.fault
    if attempt.device_id is None or attempt.ended_at is None:
        return None
    if fault and (fault.owner == "job" or fault.spares_phone):
        return None
    return AttemptSummary(
        attempt=attempt.pk,
        device_id=attempt.device_id,
        job=attempt.job_id,
        shard=attempt.shard,
        fault=fault.message if fault else "",
        paces=_paces(attempt),
        at=attempt.ended_at,
    )


def _paces(attempt: Attempt) -> list[WorkTiming]:
    """Returns the pace of each timing of a build under one set of conditions, on any side.

    The test APK is left out: most commits rebuild it, and then one commit's after would no
    longer be the same work as the next one's before.
    """
    sample_set, conditions = attempt.sample_set, attempt.result.conditions
    if sample_set is None or conditions is None:
        return []
    key = KeyConditions.of(conditions).model_dump(mode="json", exclude_defaults=True)
    setting = sample_set.pool, key
    timings = StoredSamples.objects.filter(sample_set=sample_set, explains=False)
    # The oldest metrics first, so that two phones keep the same ones.
    rows = timings.order_by("metric_id", "id").values_list(
        "values", "metric__unit", "metric_id", "build", "flags", "suite_fingerprint"
    )
    blocks = defaultdict(list)
    for values, unit, metric, build, flags, suite in rows:
        if is_time(unit):
            work = fingerprint(*setting, metric, build, sorted(flags.items()), suite)
            blocks[work[:16]].append(values)
    paces = (work_timing(work, its_blocks) for work, its_blocks in blocks.items())
    return list(islice(filter(None, paces), _MOST_PACES))
