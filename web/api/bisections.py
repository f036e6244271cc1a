"""`bisections/`: start one, and follow it."""

from http import HTTPStatus

from django.db.models import QuerySet
from django.utils import timezone
from django_filters import FilterSet, NumberFilter
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from analysis.stats.bisection import Conclusion
from scheduler.jobs.derived.bisection import start_bisection, steps_of
from scheduler.jobs.pool_groups import job_to_bisect
from scheduler.models import Bisection, Job
from web.administration.audit import audit, name_with_commit
from web.api.common.access import project_of
from web.api.common.fields import PageLink, verdict_field
from web.api.common.forms import Form
from web.api.common.schema import ValueField


class StepSerializer(serializers.Serializer[object]):
    job = serializers.IntegerField(source="step.pk")
    state = serializers.ChoiceField(Job.State.values, source="step.state")
    before = serializers.CharField(help_text="A commit.")
    after = serializers.CharField(help_text="A commit.")
    verdict = verdict_field("outcome.verdict")
    change_pct = serializers.FloatField(source="outcome.change_pct", allow_null=True)

    class Meta:
        ref_name = "BisectionStep"


class BisectionSerializer(serializers.ModelSerializer[Bisection]):
    url = PageLink()
    conclusion = ValueField(Conclusion, "conclusion_json")

    class Meta:
        model = Bisection
        fields = [
            *("id", "url", "job", "scenario", "metric", "pool"),
            *("state", "conclusion", "created_at", "ended_at"),
        ]


class BisectionDetailSerializer(BisectionSerializer):
    steps = serializers.SerializerMethodField()

    class Meta(BisectionSerializer.Meta):
        fields = [*BisectionSerializer.Meta.fields, "steps"]

    @extend_schema_field(StepSerializer(many=True))
    def get_steps(self, bisection: Bisection) -> object:
        rows = [
            {"step": step, "before": step.commits[0], "after": step.commits[1], "outcome": outcome}
            for step, outcome in steps_of(bisection)
        ]
        return StepSerializer(rows, many=True).data


class BisectionForm(Form):
    job = serializers.IntegerField(
        min_value=1, max_value=2**63 - 1, help_text="A job that regressed."
    )
    scenario = serializers.CharField(default="", help_text="By default, the job's worst.")


class BisectionFilter(FilterSet):  # type: ignore[misc]
    job = NumberFilter(min_value=1, max_value=2**31 - 1)

    class Meta:
        model = Bisection
        fields = ["state"]


class Bisections(ReadOnlyModelViewSet[Bisection]):
    """The bisections of the token's project."""

    queryset = Bisection.objects.all()
    filterset_class = BisectionFilter

    def get_queryset(self) -> QuerySet[Bisection]:
        return super().get_queryset().filter(job__project=project_of(self.request))

    def get_serializer_class(self) -> type[BisectionSerializer]:
        return BisectionSerializer if self.action == "list" else BisectionDetailSerializer

    @extend_schema(
        request=BisectionForm,
        responses={201: BisectionDetailSerializer, 200: BisectionDetailSerializer},
    )
    def create(self, request: Request) -> Response:
        """Bisects a job's regression. If that has begun before, returns it, with 200."""
        asked = BisectionForm(data=request.data).checked()
        job = project_of(request).jobs.filter(pk=asked["job"]).first()
        if job is None:
            raise NotFound(f"This token's project has no job {asked['job']}. Check the number.")
        job = job_to_bisect(job, asked["scenario"])
        bisection, is_new = start_bisection(job, asked["scenario"], timezone.now())
        if is_new:
            audit(request.auth, f"started {bisection} of {name_with_commit(job)}", job.project)
        status = HTTPStatus.CREATED if is_new else HTTPStatus.OK
        return Response(self.get_serializer(bisection).data, status)
