"""`commits/`: each commit's verdict."""

from django.db.models import QuerySet
from django_filters import CharFilter, FilterSet, NumberFilter
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.viewsets import ReadOnlyModelViewSet

from analysis.commits.revisions import find_revision
from analysis.models import Revision
from analysis.stats.comparison import Accepted, Comparison
from scheduler.jobs.status import with_verdicts
from web.api.common.access import project_of
from web.api.common.fields import PageLink, blocks_field, text_field, verdict_field
from web.api.common.schema import ValueField


class CommitSerializer(serializers.ModelSerializer[Revision]):
    url = PageLink()
    pr = serializers.IntegerField(source="pull_request", allow_null=True)
    pending = serializers.BooleanField(help_text="A job of this commit is queued or running.")
    verdict = verdict_field("deciding.verdict")
    blocks = blocks_field("deciding.blocks")
    accepted = ValueField(Accepted, "deciding.accepted_json")
    sentence = text_field("deciding.sentence")

    class Meta:
        model = Revision
        fields = [
            *("commit", "url", "base", "branch", "pr", "author", "title"),
            *("pending", "verdict", "blocks", "accepted", "sentence", "created_at"),
        ]

    def to_representation(self, instance: Revision) -> dict[str, object]:
        document = super().to_representation(instance)
        if document["pending"]:
            # An older pass must not stand in for a job that is still to be measured.
            answers = {"verdict", "blocks", "accepted", "sentence", "comparison"}
            document |= dict.fromkeys(document.keys() & answers)
        return document


class CommitDetailSerializer(CommitSerializer):
    comparison = ValueField(Comparison, "deciding.comparison_json")

    class Meta(CommitSerializer.Meta):
        fields = [*CommitSerializer.Meta.fields, "comparison"]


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
        return with_verdicts(project_of(self.request).revisions.all())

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
