"""`alerts/`: what history has shown, and its triage."""

from django.db.models import QuerySet
from django.utils import timezone
from django_filters import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from analysis.history.culprits import culprits_of
from analysis.history.triage import TRIAGE_STATES, alerts_of, sentence_of, triage
from analysis.limits import MAX_REASON_CHARS
from analysis.models import Alert
from web.administration.audit import audit
from web.api.common.access import project_of
from web.api.common.fields import PageLink
from web.api.common.forms import Form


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
            *("note", "triaged_by", "triaged_at", "created_at", "recovered_at"),
        ]

    def get_sentence(self, alert: Alert) -> str:
        return sentence_of(alert)

    def get_culprits(self, alert: Alert) -> list[str]:
        """The commits that a bisection found behind a step."""
        return list(culprits_of(alert))


class TriageForm(Form):
    state = serializers.ChoiceField([state.value for state in TRIAGE_STATES])
    note = serializers.CharField(default="", max_length=MAX_REASON_CHARS)


class AlertFilter(FilterSet):  # type: ignore[misc]
    scenario = CharFilter("series__metric__scenario__name")

    class Meta:
        model = Alert
        fields = ["state", "kind", "branch"]


class Alerts(ReadOnlyModelViewSet[Alert]):
    """The alerts of the token's project."""

    queryset = Alert.objects.none()
    serializer_class = AlertSerializer
    filterset_class = AlertFilter

    def get_queryset(self) -> QuerySet[Alert]:
        return alerts_of(project_of(self.request))

    @extend_schema(request=TriageForm)
    @action(detail=True, methods=["post"])
    def triage(self, request: Request, pk: str) -> Response:
        """Acknowledges an alert, accepts it as the new normal, marks it false, or reopens it."""
        alert, data = self.get_object(), TriageForm(data=request.data).checked()
        triage(alert, data["state"], data["note"], str(request.auth), timezone.now())
        audit(request.auth, f"marked {alert} {data['state']}", alert.project)
        return Response(self.get_serializer(alert).data)
