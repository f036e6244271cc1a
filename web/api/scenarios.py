"""`scenarios/` and `alerts/`: each scenario's noise, gating and history, and alerts on it."""

from typing import TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import FileResponse
from django.utils import timezone
from django_filters import CharFilter, FilterSet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from analysis.history.culprits import culprits_of
from analysis.history.gates import current_gate
from analysis.history.series import History, branches_of, rollouts_of, scenarios_of, series_of
from analysis.history.triage import TRIAGE_STATES, alerts_of, sentence_of, triage
from analysis.limits import MAX_REASON_CHARS
from analysis.models import Alert, Override, Point, Scenario, Series
from analysis.stats.history.change_points import ChangePoint, ChangePointKind
from analysis.stats.history.noise import NoiseState
from scheduler.jobs.owners import owners_in
from scheduler.models import FieldAlert
from web.administration.audit import audit_triage
from web.api.common.access import project_of
from web.api.common.fields import PageLink, text_field
from web.api.common.forms import Form
from web.http.history_export import csv_download, requested_history

AnyAlert = TypeVar("AnyAlert", bound=Alert | FieldAlert)

_HISTORY_PARAMETERS = [
    OpenApiParameter("series", int, description="By default, the scenario's first."),
    OpenApiParameter("branch", str, description="By default, the first of `branches`."),
]


def _sensitivity_field(name: str, help_text: str) -> serializers.FloatField:
    return serializers.FloatField(
        source=f"sensitivity.{name}", read_only=True, allow_null=True, help_text=help_text
    )


class OverrideSerializer(serializers.ModelSerializer[Override]):
    class Meta:
        model = Override
        fields = ["gate", "reason", "by", "at"]


class SeriesSerializer(serializers.ModelSerializer[Series]):
    metric = serializers.CharField(source="metric.name")
    unit = serializers.CharField(source="metric.unit")
    virtual = serializers.BooleanField()
    state = serializers.ChoiceField([standing.value for standing in NoiseState], source="standing")
    gating = serializers.SerializerMethodField(help_text="Whether it can block a commit today.")
    reason = serializers.SerializerMethodField()
    override = OverrideSerializer(allow_null=True)
    cov = _sensitivity_field("cov", "Between the iterations of before.")
    detectable_pct = _sensitivity_field(
        "detectable_pct", "The smallest change caught nine times in ten."
    )
    safe_threshold_pct = _sensitivity_field("safe_threshold_pct", "The tightest that stays green.")

    class Meta:
        model = Series
        fields = [
            *("id", "metric", "unit", "pool", "virtual", "state", "gating", "reason", "override"),
            *("cov", "threshold_pct", "detectable_pct", "safe_threshold_pct", "measured_at"),
        ]

    def get_gating(self, series: Series) -> bool:
        return current_gate(series).blocks

    def get_reason(self, series: Series) -> str:
        return current_gate(series).reason


class ScenarioSerializer(serializers.ModelSerializer[Scenario]):
    url = PageLink()
    series = serializers.SerializerMethodField()

    class Meta:
        model = Scenario
        fields = ["id", "url", "name", "series"]
        ref_name = "MeasuredScenario"

    @extend_schema_field(SeriesSerializer(many=True))
    def get_series(self, scenario: Scenario) -> object:
        return SeriesSerializer(series_of(scenario), many=True).data


class PointSerializer(serializers.ModelSerializer[Point]):
    commit = text_field("revision.commit")

    class Meta:
        model = Point
        fields = [
            *("commit", "comparison", "value", "before", "change_pct", "verdict"),
            *("device", "created_at"),
        ]


class RolloutSerializer(PointSerializer):
    class Meta(PointSerializer.Meta):
        fields = ["flag", *PointSerializer.Meta.fields]


class HistoryChangeSerializer(serializers.Serializer[ChangePoint]):
    kind = serializers.ChoiceField([kind.value for kind in ChangePointKind])
    commit = serializers.CharField()
    last_commit = serializers.CharField()
    before = serializers.FloatField()
    after = serializers.FloatField()
    change_pct = serializers.FloatField(allow_null=True)
    worse = serializers.BooleanField()


class HistorySerializer(serializers.Serializer[History]):
    series = SeriesSerializer()
    branch = serializers.CharField()
    branches = serializers.SerializerMethodField()
    budget = serializers.FloatField(allow_null=True)
    points = PointSerializer(many=True, help_text="Oldest first.")
    changes = HistoryChangeSerializer(many=True)
    rollouts = serializers.SerializerMethodField(help_text="Newest first.")

    def get_branches(self, history: History) -> list[str]:
        return branches_of(history.series)

    @extend_schema_field(RolloutSerializer(many=True))
    def get_rollouts(self, history: History) -> object:
        return RolloutSerializer(rollouts_of(history.series), many=True).data


class OwnedFilter(FilterSet):  # type: ignore[misc]
    def of_owner(self, rows: QuerySet[Model], field: str, owner: str) -> QuerySet[Model]:
        project = project_of(self.request)
        known = project.scenarios.values_list("name", flat=True)
        return rows.filter(**{f"{field}__in": owners_in(project.pk).owned_by(owner, known)})


class ScenarioFilter(OwnedFilter):
    owner = CharFilter("name", method="of_owner")
    name = CharFilter()


class Scenarios(ReadOnlyModelViewSet[Scenario]):
    """The scenarios of the token's project. A series is one metric in one pool."""

    queryset = Scenario.objects.none()
    serializer_class = ScenarioSerializer
    filterset_class = ScenarioFilter

    def get_queryset(self) -> QuerySet[Scenario]:
        return scenarios_of(project_of(self.request))

    @extend_schema(parameters=_HISTORY_PARAMETERS, responses=HistorySerializer)
    @action(detail=True)
    def history(self, request: Request, pk: str) -> Response:
        """One series on one branch, commit by commit, and its flag rollouts."""
        return Response(HistorySerializer(self._history()).data)

    @extend_schema(
        parameters=_HISTORY_PARAMETERS,
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    @action(detail=True)
    def csv(self, request: Request, pk: str) -> FileResponse:
        """The same commits, as a CSV file that `pacegate changes` reads."""
        return csv_download(self._history())

    def _history(self) -> History:
        return requested_history(self.get_object(), self.request.query_params)


class AlertSerializer(serializers.ModelSerializer[Alert]):
    url = PageLink()
    scenario = serializers.CharField(source="series.metric.scenario.name")
    metric = serializers.CharField(source="series.metric.name")
    unit = serializers.CharField(source="series.metric.unit")
    pool = serializers.CharField(source="series.pool")
    virtual = serializers.BooleanField(source="series.virtual")
    sentence = serializers.SerializerMethodField()
    culprits = serializers.SerializerMethodField()

    class Meta:
        model = Alert
        fields = [
            *("id", "url", "kind", "state", "sentence"),
            *("scenario", "metric", "unit", "pool", "virtual", "branch"),
            *("commit", "last_commit", "culprits", "before", "after", "change_pct"),
            *("note", "note_by", "note_at", "triaged_by", "triaged_at"),
            *("created_at", "recovered_at", "retracted"),
        ]

    def get_sentence(self, alert: Alert) -> str:
        return sentence_of(alert)

    def get_culprits(self, alert: Alert) -> list[str]:
        """The commits that a bisection found behind a step."""
        return list(culprits_of(alert))


class TriageForm(Form):
    state = serializers.ChoiceField([state.value for state in TRIAGE_STATES])
    note = serializers.CharField(default="", max_length=MAX_REASON_CHARS)


class AlertFilter(OwnedFilter):
    owner = CharFilter("series__metric__scenario__name", method="of_owner")
    scenario = CharFilter("series__metric__scenario__name")

    class Meta:
        model = Alert
        fields = ["state", "kind", "branch"]


class TriagedViewSet(ReadOnlyModelViewSet[AnyAlert]):
    @extend_schema(request=TriageForm)
    @action(detail=True, methods=["post"])
    def triage(self, request: Request, pk: str) -> Response:
        """Acknowledges an alert, accepts it as the new normal, marks it false, or reopens it.

        With the state that it already has, this only saves the note.
        """
        alert, data = self.get_object(), TriageForm(data=request.data).checked()
        with transaction.atomic():
            outcome = triage(alert, data["state"], data["note"], str(request.auth), timezone.now())
            audit_triage(request.auth, alert, outcome)
        return Response(self.get_serializer(alert).data)


class Alerts(TriagedViewSet[Alert]):
    """The alerts of the token's project."""

    queryset = Alert.objects.none()
    serializer_class = AlertSerializer
    filterset_class = AlertFilter

    def get_queryset(self) -> QuerySet[Alert]:
        return alerts_of(project_of(self.request))
