"""Adds to the tallies. Call it outside transactions, so that no row stays locked."""

from datetime import timedelta

from django.db.models import F

from web.metrics.labels import shortened
from web.metrics.models import Tally

_BOUNDS_S = (5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)
BUCKETS = {str(float(bound)): float(bound) for bound in _BOUNDS_S} | {"+Inf": float("inf")}


def tally(
    of: Tally.Of, subject: str, kind: str = "", count: int = 1, took: timedelta = timedelta()
) -> None:
    key = {"of": of, "subject": shortened(subject), "kind": kind}
    seconds = max(took.total_seconds(), 0)  # The clocks of two servers may disagree.
    while not Tally.objects.filter(**key).update(
        count=F("count") + count, seconds=F("seconds") + seconds
    ):
        Tally.objects.bulk_create([Tally(**key)], ignore_conflicts=True)


def observe(of: Tally.Of, subject: str, took: timedelta) -> None:
    bucket = next(name for name, bound in BUCKETS.items() if took.total_seconds() <= bound)
    tally(of, subject, bucket, took=took)
