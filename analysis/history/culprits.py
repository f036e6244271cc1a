"""Which commit of a batch made a step, once a bisection has found it.

History knows only the batch's last commit, since that is the one that was measured.
"""

from collections.abc import Iterable
from typing import Any

from django.db.models import JSONField, OuterRef, QuerySet, Subquery

from analysis.models import Alert, Revision, Series
from analysis.stats.bisection import Conclusion

_CONCLUSION = "jobs__bisections__conclusion_json"


def with_culprits(alerts: QuerySet[Alert]) -> QuerySet[Alert]:
    """Readies each for `culprits_of`, in the same query."""
    bisected = _bisected(
        OuterRef("project"), OuterRef("series__metric__scenario__name"), OuterRef("series__pool")
    )
    latest = bisected.filter(commit=OuterRef("commit")).values(_CONCLUSION)[:1]
    return alerts.annotate(conclusion_json=Subquery(latest, JSONField()))


def culprits_of(alert: Alert) -> tuple[str, ...]:
    return _confirmed(vars(alert)["conclusion_json"]) if alert.kind == Alert.Kind.STEP else ()


def culprits_at(series: Series, commits: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Returns the culprits of each batch that was bisected, by its last commit."""
    scenario = series.metric.scenario
    bisected = _bisected(scenario.project_id, scenario.name, series.pool)
    # Django skips the query for an empty list, and a page's count of queries must not vary.
    rows = bisected.filter(commit__in=["", *commits]).values_list("commit", _CONCLUSION)
    return {commit: _confirmed(conclusion) for commit, conclusion in reversed(list(rows))}


def _bisected(project: Any, scenario: Any, pool: Any) -> QuerySet[Revision]:
    """A row for each bisection that has concluded, the latest first."""
    return Revision.objects.filter(
        project=project,
        jobs__bisections__scenario=scenario,
        jobs__bisections__pool=pool,
        jobs__bisections__conclusion_json__isnull=False,
    ).order_by("-jobs__bisections__id")


def _confirmed(conclusion_json: object) -> tuple[str, ...]:
    return Conclusion.model_validate(conclusion_json).confirmed if conclusion_json else ()
