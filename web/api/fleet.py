"""`devices/`, `hosts/` and `false-alarms/`: the lab's phones, their hosts, and their health."""

from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from django_filters import BooleanFilter, CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import ReadOnlyModelViewSet

from devices.inventory.labels import checked_labels
from devices.models import Device, Host
from devices.protocol.messages import Onboarding, Profile, Vitals
from scheduler.jobs.derived.aa_checks import FalseAlarms, false_alarms
from web.api.common.fields import PageLink
from web.api.common.schema import ValueField


class DeviceSerializer(serializers.ModelSerializer[Device]):
    url = PageLink()
    host = serializers.CharField(source="host.name")
    profile = ValueField(Profile, "profile_json")
    vitals = ValueField(Vitals, "vitals_json")
    onboarding = ValueField(Onboarding, "onboarding_json")
    labels = serializers.ListField(child=serializers.CharField())
    quarantine_reason = serializers.CharField(allow_blank=True)
    health_warning = serializers.CharField(allow_blank=True)

    class Meta:
        model = Device
        fields = [
            *("id", "url", "host", "serial", "state", "problem", "pool", "virtual"),
            *("profile", "vitals", "onboarding", "seen_at", "labels", "step_since"),
            *("duty", "duty_by", "duty_reason", "duty_at"),
            *("ailment", "quarantined_at", "quarantine_reason", "next_calibration_at"),
            *("health_warning", "deviation_pct", "spread_ratio", "compared_blocks"),
            "failure_rate_pct",
        ]
        extra_kwargs = {
            "deviation_pct": {"help_text": "How much slower than its pool it is on the same work."},
            "spread_ratio": {"help_text": "Its spread, as a multiple of its pool's."},
            "failure_rate_pct": {"help_text": "Its own faults, among its last 10 attempts."},
        }


class DeviceFilter(FilterSet):  # type: ignore[misc]
    host = CharFilter("host__name")
    quarantined = BooleanFilter("quarantined_at", "isnull", exclude=True)
    label = CharFilter(method="with_label")

    class Meta:
        model = Device
        fields = {
            **{name: ["exact"] for name in ("state", "pool", "duty", "ailment")},
            "deviation_pct": ["gte", "lte"],
        }

    def with_label(self, devices: QuerySet[Device], _: str, label: str) -> QuerySet[Device]:
        checked_labels([label])
        # SQLite cannot ask what a JSON list contains.
        ids = [pk for pk, labels in devices.values_list("id", "labels") if label in labels]
        return devices.filter(pk__in=ids)


class Devices(ReadOnlyModelViewSet[Device]):
    """The lab's phones."""

    queryset = Device.objects.select_related("host")
    serializer_class = DeviceSerializer
    filterset_class = DeviceFilter


class HostSerializer(serializers.ModelSerializer[Host]):
    phones = serializers.IntegerField(help_text="Those that are not retired.")
    quarantined = serializers.IntegerField()
    off_duty = serializers.IntegerField(help_text="Drained or reserved.")

    class Meta:
        model = Host
        fields = ["name", "online", "seen_at", "agent_version", "phones", "quarantined", "off_duty"]


_OFF_DUTY = Q(devices__duty__in=[Device.Duty.DRAINED, Device.Duty.RESERVED])
_NOT_RETIRED = _OFF_DUTY | Q(devices__duty=Device.Duty.IN_SERVICE)


class Hosts(ReadOnlyModelViewSet[Host]):
    """The machines that the phones are plugged into."""

    queryset = Host.objects.annotate(
        phones=Count("devices", filter=_NOT_RETIRED),
        quarantined=Count("devices__quarantined_at", filter=_NOT_RETIRED),
        off_duty=Count("devices", filter=_OFF_DUTY),
    )
    serializer_class = HostSerializer
    filterset_fields = ["online", "agent_version"]
    lookup_field = "name"
    lookup_value_regex = "[^/]+"


class FalseAlarmsView(APIView):
    @extend_schema(responses=FalseAlarms)
    def get(self, request: Request) -> Response:
        """How often the lab turns red on two identical sides, with a 95% interval."""
        return Response(false_alarms(timezone.now()).model_dump(mode="json"))
