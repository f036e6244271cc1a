"""`false-alarms/`: how often the lab's A/A checks turn red."""

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from scheduler.jobs.derived.aa_checks import FalseAlarms, false_alarms


class FalseAlarmsView(APIView):
    @extend_schema(responses=FalseAlarms)
    def get(self, request: Request) -> Response:
        """How often the lab turns red on two identical sides, with a 95% interval."""
        return Response(false_alarms(timezone.now()).model_dump(mode="json"))
