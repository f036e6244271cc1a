"""The JSON that the API returns. Its keys are public."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from analysis.models import Revision, StoredComparison
from analysis.stats.comparison import Accepted, Comparison, Verdict
from devices.messages import Fault, Progress
from scheduler.models import Attempt, Build, Job, Priority
from scheduler.status import job_status
from web.addresses import HasPage, page_url
from web.api.schema import ValueField


def text_field(source: str) -> serializers.CharField:
    """Null when the source is missing."""
    return serializers.CharField(source=source, read_only=True, allow_null=True)


def verdict_field(source: str) -> serializers.ChoiceField:
    choices = [verdict.value for verdict in Verdict]
    return serializers.ChoiceField(choices, source=source, read_only=True, allow_null=True)


def blocks_field(source: str) -> serializers.BooleanField:
    help_text = "True for a failure, and for a regression that nobody has accepted."
    return serializers.BooleanField(
        source=source, read_only=True, allow_null=True, help_text=help_text
    )


@extend_schema_field(OpenApiTypes.URI)
class PageLink(serializers.Field[HasPage, str, str, object]):
    """The address of the object's page."""

    def __init__(self) -> None:
        super().__init__(source="*", read_only=True)

    def to_representation(self, value: HasPage) -> str:
        return page_url(value, self.context["request"])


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


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    host = text_field("device.host.name")
    serial = text_field("device.serial")
    fault = ValueField(Fault, "result_json.fault")
    scenarios = serializers.ListField(
        source="only",
        child=serializers.CharField(),
        allow_null=True,
        help_text="Null when it has all of the job's.",
    )

    class Meta:
        model = Attempt
        fields = [
            *("id", "state", "host", "serial", "confirms", "fault", "leased_at", "ended_at"),
            *("shard", "scenarios", "retried"),
        ]


class JobSerializer(serializers.ModelSerializer[Job]):
    url = PageLink()
    project = serializers.CharField(source="project.name")
    commit = text_field("revision.commit")
    before = serializers.CharField(source="before.sha256")
    after = serializers.CharField(source="after.sha256")
    priority = serializers.ChoiceField(Priority.labels, source="get_priority_display")
    verdict = verdict_field("comparison.verdict")
    blocks = blocks_field("comparison.blocks")
    accepted = ValueField(Accepted, "comparison.accepted_json")
    no_verdict_blocks = serializers.BooleanField(
        source="project.no_verdict_blocks",
        help_text="Whether the project wants a job with no verdict to fail its pipeline.",
    )
    labels = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Job
        fields = [
            *("id", "url", "project", "commit", "before", "after", "flag", "kind", "priority"),
            *("state", "verdict", "blocks", "accepted", "created_at", "ended_at"),
            *("no_verdict_blocks", "serial", "pool", "labels", "root", "started_at"),
            *("superseded_by", "rerun_of"),
        ]


class ProgressSerializer(serializers.Serializer[Progress]):
    step = serializers.CharField()
    done_pct = serializers.IntegerField()

    class Meta:
        ref_name = "JobProgress"


class JobDetailSerializer(JobSerializer):
    queue_position = serializers.SerializerMethodField(help_text="1 is next.")
    waiting_reason = serializers.SerializerMethodField()
    progress = serializers.SerializerMethodField()
    warnings = serializers.ListField(child=serializers.CharField())
    attempts = AttemptSerializer(many=True)
    comparison = ValueField(Comparison, "comparison.comparison_json")

    class Meta(JobSerializer.Meta):
        fields = [
            *JobSerializer.Meta.fields,
            *("queue_position", "waiting_reason", "progress", "warnings", "attempts", "comparison"),
            "bisections",
        ]

    def get_queue_position(self, job: Job) -> int | None:
        return self._status.queue_position

    def get_waiting_reason(self, job: Job) -> str | None:
        return self._status.waiting_reason

    @extend_schema_field(ProgressSerializer(allow_null=True))
    def get_progress(self, job: Job) -> dict[str, object] | None:
        return self._status.progress.model_dump() if self._status.progress else None

    def to_representation(self, instance: Job) -> dict[str, object]:
        self._status = job_status(instance)
        return super().to_representation(instance)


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
