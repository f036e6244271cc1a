"""`field-alerts/`: the scenarios that a release or a flag made worse for users."""

from django.db.models import QuerySet
from django_filters import CharFilter
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from scheduler.field.alerts import field_alerts_of, field_sentence_of, lab_sentence_of
from scheduler.models import FieldAlert
from web.api.common.access import project_of
from web.api.common.fields import PageLink
from web.api.scenarios import OwnedFilter, TriagedViewSet


class FieldAlertSerializer(serializers.ModelSerializer[FieldAlert]):
    url = PageLink("rollout")
    sentence = serializers.SerializerMethodField()
    version = serializers.SerializerMethodField(help_text="Null for a flag's alert.")
    flag = serializers.SerializerMethodField(help_text="Null for a version's alert.")
    metrics = serializers.SerializerMethodField(help_text="Its p50, p90 and p99.")

    class Meta:
        model = FieldAlert
        fields = [
            *("id", "url", "state", "sentence", "scenario", "metric", "unit"),
            *("version", "baseline", "flag", "metrics", "lab", "lab_commit", "fixed_in"),
            *("note", "triaged_by", "triaged_at", "created_at", "recovered_at"),
        ]

    def get_sentence(self, alert: FieldAlert) -> str:
        return f"{field_sentence_of(alert)} {lab_sentence_of(alert)}"

    def get_version(self, alert: FieldAlert) -> str | None:
        return None if alert.rollout.is_flag else alert.rollout.subject.name

    def get_flag(self, alert: FieldAlert) -> str | None:
        return alert.rollout.subject.name if alert.rollout.is_flag else None

    @extend_schema_field({"type": "array", "items": {"type": "object"}})
    def get_metrics(self, alert: FieldAlert) -> object:
        """As `field compare --json` gives them."""
        return alert.rows_json


class FieldAlertFilter(OwnedFilter):
    owner = CharFilter("scenario", method="of_owner")

    class Meta:
        model = FieldAlert
        fields = ["state", "scenario", "lab"]


class FieldAlerts(TriagedViewSet[FieldAlert]):
    """The alerts from users' phones. Where `lab` is missed or unmeasured, the suite has a gap."""

    queryset = FieldAlert.objects.none()
    serializer_class = FieldAlertSerializer
    filterset_class = FieldAlertFilter

    def get_queryset(self) -> QuerySet[FieldAlert]:
        return field_alerts_of(project_of(self.request))
