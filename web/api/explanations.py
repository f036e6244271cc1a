"""`jobs/ID/explanation/`, `evidence/` and `traces/`: what a job changed, and why."""

from http import HTTPStatus

from django.http import FileResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.explaining.explanation import Explanation
from analysis.values import Value
from scheduler.explanations.backend_traces import add_backend_traces
from scheduler.explanations.queue import stored_explanation
from scheduler.models import Job
from scheduler.storage.evidence import why_no_evidence
from scheduler.storage.shard_evidence import open_joined_evidence
from web.api.common.access import project_of
from web.api.common.forms import Form, file_field
from web.api.common.uploads import staging
from web.http.downloads import download


class JobExplanation(Explanation):
    """An explanation, which is empty for a job without evidence."""

    pending: bool
    """True while the job is open, or backend traces are still to be joined."""


class TracesReceipt(Value):
    traces: int
    spans: int


class TracesForm(Form):
    traces = file_field("OTLP JSON, Jaeger or Zipkin v2.")


class ExplanationView(APIView):
    @extend_schema(responses=JobExplanation)
    def get(self, request: Request, pk: int) -> Response:
        """The job's trace diff, behaviour diff, blame and contract check, by scenario."""
        job = _job(request, pk)
        stored = stored_explanation(job)
        document = (stored and stored.explanation_json) or Explanation().model_dump(mode="json")
        return Response(document | {"pending": job.is_open or bool(stored and stored.due_at)})


class EvidenceView(APIView):
    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> FileResponse:
        """The zip of logs and raw traces that the job's explanation rests on."""
        shards = list(_job(request, pk).shards)
        file = open_joined_evidence(shards)
        if file is None:
            raise NotFound(
                next(filter(None, map(why_no_evidence, shards)), None)
                or f"Job {pk} has no evidence. It comes once a phone has measured the job."
            )
        return download(file, f"job-{pk}.zip")


class TracesView(APIView):
    @extend_schema(request=TracesForm, responses={202: TracesReceipt})
    def post(self, request: Request, pk: int) -> Response:
        """Gives the job its backend's traces, which its explanation joins by trace id."""
        job, data = _job(request, pk), TracesForm(data=request.data).checked()
        with staging() as stage:
            file = add_backend_traces(job, stage(data["traces"]), timezone.now())
        receipt = TracesReceipt(traces=len(file.traces), spans=file.span_count)
        return Response(receipt.model_dump(), HTTPStatus.ACCEPTED)


def _job(request: Request, pk: int) -> Job:
    return get_object_or_404(project_of(request).jobs.all(), pk=pk)
