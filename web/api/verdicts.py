"""`commits/` and `comparisons/`: the verdicts, and the import of results measured elsewhere."""

from http import HTTPStatus

from django.db.models import QuerySet
from django_filters import CharFilter, FilterSet, NumberFilter
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from analysis.importing import import_comparison
from analysis.models import Revision, StoredComparison
from analysis.revisions import find_revision
from analysis.stats.samples import Side
from scheduler.status import revisions_of
from web.addresses import page_url
from web.api.access import named_project, project_of
from web.api.documents import (
    CommitDetailSerializer,
    CommitSerializer,
    ComparisonDocument,
    ComparisonSummarySerializer,
)
from web.api.forms import ImportForm


class CommitFilter(FilterSet):  # type: ignore[misc]
    branch = CharFilter()
    pr = NumberFilter("pull_request")


class Commits(ReadOnlyModelViewSet[Revision]):
    """The commits of the token's project. A verdict is null while a job is pending."""

    queryset = Revision.objects.none()
    filterset_class = CommitFilter
    lookup_field = "commit"
    lookup_value_regex = "[^/]+"

    def get_queryset(self) -> QuerySet[Revision]:
        return revisions_of(project_of(self.request))

    def get_object(self) -> Revision:
        revision = find_revision(self.get_queryset(), self.kwargs["commit"])
        if revision is None:
            raise NotFound(
                f"Nothing was submitted for the commit {self.kwargs['commit']}. "
                "Give its whole hash, or submit a job with `commit`."
            )
        return revision

    def get_serializer_class(self) -> type[CommitSerializer]:
        return CommitSerializer if self.action == "list" else CommitDetailSerializer


class ComparisonFilter(FilterSet):  # type: ignore[misc]
    commit = CharFilter("revision__commit")


class Comparisons(ReadOnlyModelViewSet[StoredComparison]):
    """The comparisons of the token's project: those of its jobs, and imported ones."""

    queryset = StoredComparison.objects.select_related("revision", "acceptance").defer(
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
        policy = form.policy(warnings.append)
        after = after.model_copy(update={"warnings": tuple(warnings)})
        stored = import_comparison(project, form.change(), before, after, policy)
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
