"""`project/`: what a pipeline checks before it uploads anything."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.models import Project
from scheduler.models import Destination
from web.api.common.access import project_of


class ProjectSerializer(serializers.ModelSerializer[Project]):
    has_forge = serializers.SerializerMethodField(help_text="Whether its commits get a status.")

    class Meta:
        model = Project
        fields = ["name", "has_forge"]

    def get_has_forge(self, project: Project) -> bool:
        return Destination.objects.filter(project=project, kind__in=Destination.FORGES).exists()


class ProjectView(APIView):
    @extend_schema(responses=ProjectSerializer)
    def get(self, request: Request) -> Response:
        """The token's project."""
        return Response(ProjectSerializer(project_of(request)).data)
