"""`builds/`: those that a project has stored, and storing one for a commit."""

from http import HTTPStatus

from django.db.models import QuerySet
from django.utils import timezone
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from scheduler.jobs.builds import why_build_is_absent
from scheduler.jobs.submit import store_for_commit
from scheduler.models import Build
from scheduler.storage.files import is_intact
from web.api.common.access import named_project, project_of
from web.api.common.lists import HashFilter
from web.api.common.uploads import staging
from web.api.submissions import BuildForm


class BuildSerializer(serializers.ModelSerializer[Build]):
    package = serializers.CharField(source="apk.package")
    version_code = serializers.IntegerField(source="apk.version_code", allow_null=True)

    class Meta:
        model = Build
        fields = [
            "sha256",
            "name",
            "size_bytes",
            "package",
            "version_code",
            "created_at",
            "removed_at",
        ]


class BuildFilter(FilterSet):  # type: ignore[misc]
    commit = HashFilter("commits__commit")


class Builds(ReadOnlyModelViewSet[Build]):
    """The builds that the token's project has stored. A job can name them by hash."""

    queryset = Build.objects.all()
    serializer_class = BuildSerializer
    filterset_class = BuildFilter
    lookup_field = "sha256"

    def get_queryset(self) -> QuerySet[Build]:
        builds = super().get_queryset().filter(project=project_of(self.request))
        return builds.filter(removed_at=None) if self.action == "list" else builds

    def get_object(self) -> Build:
        """Returns the build, or 404 if its file is gone, which makes `submit` upload it again."""
        build = super().get_object()
        if build.removed_at or not is_intact(build.sha256):
            raise NotFound(f"{why_build_is_absent(build)} Upload it again.")
        return build

    @extend_schema(request=BuildForm, responses={201: BuildSerializer})
    def create(self, request: Request) -> Response:
        """Stores a commit's build without comparing it, for later jobs and bisections."""
        form = BuildForm(data=request.data)
        project = named_project(request, form.checked().get("project"))
        form.lower_hashes(project)
        with staging() as stage:
            build = store_for_commit(project, form.spec(stage), timezone.now())
        return Response(self.get_serializer(build).data, HTTPStatus.CREATED)
