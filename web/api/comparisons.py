"""`comparisons/`: those of jobs, and the import of results measured elsewhere."""

from http import HTTPStatus

from django.db.models import QuerySet
from django_filters import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from analysis.formats.samples.sides import SideSamples, read_side
from analysis.models import StoredComparison
from analysis.stats.comparison import Accepted, Comparison
from analysis.stats.samples import Side
from scheduler.jobs.imports import import_comparison
from scheduler.jobs.suites import SuiteUse
from web.api.common.access import named_project, project_of
from web.api.common.fields import PageLink, text_field
from web.api.common.forms import file_field
from web.api.common.schema import ValueField
from web.api.common.uploads import in_memory
from web.api.submissions import ComparingForm
from web.http.links import page_url


class ComparisonSummarySerializer(serializers.ModelSerializer[StoredComparison]):
    url = PageLink()
    commit = text_field("revision.commit")
    blocks = serializers.BooleanField()
    accepted = ValueField(Accepted, "accepted_json")

    class Meta:
        model = StoredComparison
        fields = [
            *("id", "url", "commit", "verdict", "blocks", "accepted"),
            *("sentence", "imported", "created_at"),
        ]


class ComparisonDocument(Comparison):
    """A comparison, with its place on the server."""

    id: int
    url: str
    commit: str | None
    blocks: bool
    accepted: Accepted | None


class ImportForm(ComparingForm):
    before = serializers.ListField(child=file_field("Samples."), allow_empty=False)
    after = serializers.ListField(child=file_field("Samples."), allow_empty=False)
    threshold = serializers.FloatField(
        required=False, help_text="In percent. Overrides the suite's default threshold."
    )

    def samples(self, side: Side) -> SideSamples:
        return read_side(map(in_memory, self.checked()[side]))


class ComparisonFilter(FilterSet):  # type: ignore[misc]
    commit = CharFilter("revision__commit")


class Comparisons(ReadOnlyModelViewSet[StoredComparison]):
    """The comparisons of the token's project: those of its jobs, and imported ones."""

    queryset = StoredComparison.objects.select_related("project", "revision", "acceptance").defer(
        "comparison_json"
    )
    serializer_class = ComparisonSummarySerializer
    filterset_class = ComparisonFilter

    def get_queryset(self) -> QuerySet[StoredComparison]:
        return super().get_queryset().filter(project=project_of(self.request))

    @extend_schema(responses=ComparisonDocument)
    def retrieve(self, request: Request, *args: object, **kwargs: object) -> Response:
        return self._document(self.get_object(), HTTPStatus.OK)

    @extend_schema(request=ImportForm, responses={201: ComparisonDocument})
    def create(self, request: Request) -> Response:
        """Judges files of samples, in any format that `pacegate compare` reads."""
        form = ImportForm(data=request.data)
        project = named_project(request, form.checked().get("project"))
        before, after = map(form.samples, Side)
        warnings = list(after.warnings)
        suite = form.read_suite(warnings.append).overridden(form.checked().get("threshold"))
        after = after.model_copy(update={"warnings": tuple(warnings)})
        stored = import_comparison(
            project, form.change(), before, after, SuiteUse(suite, form.suite_name)
        )
        return self._document(stored, HTTPStatus.CREATED)

    def _document(self, stored: StoredComparison, status: HTTPStatus) -> Response:
        place = {
            "id": stored.pk,
            "url": page_url(stored, self.request),
            "commit": stored.revision.commit if stored.revision else None,
            "blocks": stored.blocks,
            "accepted": stored.accepted_json,
        }
        return Response(place | stored.comparison_json, status)
