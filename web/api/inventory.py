"""`builds/`, `devices/` and `hosts/`: what the lab has."""

from django.db.models import QuerySet
from rest_framework.viewsets import ReadOnlyModelViewSet

from devices.models import Device, Host
from scheduler.models import Build
from web.api.access import project_of
from web.api.documents import BuildSerializer, DeviceSerializer, HostSerializer


class Builds(ReadOnlyModelViewSet[Build]):
    """The builds that the token's project has stored. A job can name them by hash."""

    queryset = Build.objects.all()
    serializer_class = BuildSerializer
    lookup_field = "sha256"

    def get_queryset(self) -> QuerySet[Build]:
        return super().get_queryset().filter(project=project_of(self.request))


class Devices(ReadOnlyModelViewSet[Device]):
    """The lab's phones."""

    queryset = Device.objects.select_related("host")
    serializer_class = DeviceSerializer
    filterset_fields = ["state", "pool"]


class Hosts(ReadOnlyModelViewSet[Host]):
    """The machines that the phones are plugged into."""

    queryset = Host.objects.all()
    serializer_class = HostSerializer
    lookup_field = "name"
    lookup_value_regex = "[^/]+"
