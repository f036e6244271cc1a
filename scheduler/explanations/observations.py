"""Chooses, of all the times that a build was observed, those that speak for it."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Case, F, Q, Value, When, Window
from django.db.models.functions import RowNumber

from analysis.models import Observation, StoredComparison
from scheduler.models import Build, Job

Observations = dict[str, list[Observation]]
"""By scenario: one of each pool, the most trusted first."""


def observations_of(build: Build, results: Sequence[StoredComparison]) -> Observations:
    """Prefers the results that decide its commit, then healthy phones, then real jobs to checks."""
    attempt = "sample_set__attempt"
    distrust = Case(
        *(When(sample_set__comparison=it.pk, then=at) for at, it in enumerate(results)),
        When(Q(**{f"{attempt}__device__quarantined_at__isnull": False}), then=len(results) + 2),
        When(Q(**{f"{attempt}__job__kind": Job.Kind.AA}), then=len(results) + 1),
        default=Value(len(results)),
    )
    order = (distrust.asc(), F("sample_set").desc(), F("id").desc())
    seen = Observation.objects.filter(project=build.project_id, build=build.sha256, flags={})
    place = Window(RowNumber(), partition_by=("scenario", "sample_set__pool"), order_by=order)
    best = seen.annotate(place=place).filter(place=1).values_list("id", flat=True)
    rows = Observation.objects.filter(pk__in=list(best)).select_related(f"{attempt}__device")
    found: Observations = defaultdict(list)
    for row in rows.order_by("scenario", *order):
        found[row.scenario].append(row)
    return dict(found)
