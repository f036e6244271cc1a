"""`jobs/ID/explanation/`, `evidence/`, `traces/` and `contract/`: what a job changed, and why."""

from datetime import datetime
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

from analysis.blame.contracts import read_contract
from analysis.builds.diff import ApkDiff
from analysis.explanations.explanation import Explanation
from analysis.formats.text import read_bytes
from analysis.models import StoredContract
from analysis.traces.identity import NO_RULES
from analysis.values import Value
from devices.suite.reader import read_suite
from scheduler.explanations.backend_traces import add_backend_traces
from scheduler.explanations.queue import stored_explanation
from scheduler.jobs.pool_groups import deciding_job
from scheduler.models import Job
from scheduler.storage.apk_diffs import apk_diff_of
from scheduler.storage.evidence import why_no_evidence
from scheduler.storage.shard_evidence import open_joined_evidence
from web.administration.audit import audit
from web.api.common.access import project_of
from web.api.common.forms import Form, file_field
from web.api.common.pools import ALONE, jobs_asked_for
from web.api.common.uploads import staging
from web.http.downloads import download


class JobExplanation(Explanation):
    """An explanation, which is empty for a job without evidence."""

    pending: bool
    """True while the job is open, or backend traces are still to be joined."""
    apk_diff: ApkDiff | None = None
    """There from the job's start. Null if both sides are one build."""


class TracesReceipt(Value):
    traces: int
    spans: int


class TracesForm(Form):
    traces = file_field("OTLP JSON, Jaeger or Zipkin v2.")


class ExplanationView(APIView):
    @extend_schema(parameters=[ALONE], responses=JobExplanation)
    def get(self, request: Request, pk: int) -> Response:
        """The job's trace diff, behaviour diff, blame and contract check, and its APK diff."""
        job = _deciding(request, pk)
        stored = stored_explanation(job)
        document = (stored and stored.explanation_json) or Explanation().model_dump(mode="json")
        diff = apk_diff_of(job)
        pending = job.is_open or bool(stored and stored.due_at)
        return Response(document | {"pending": pending, "apk_diff": diff and diff.model_dump()})


class EvidenceView(APIView):
    @extend_schema(
        parameters=[ALONE], responses={(200, "application/octet-stream"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request, pk: int) -> FileResponse:
        """The zip of logs and raw traces of a job. A confirming phone's are in `second-phone/`."""
        job = _deciding(request, pk)
        file = open_joined_evidence(job)
        if file is None:
            raise NotFound(
                next(filter(None, map(why_no_evidence, job.shards)), None)
                or f"Job {pk} has no evidence. It comes once a phone has measured the job."
            )
        return download(file, f"job-{pk}.zip")


class TracesView(APIView):
    @extend_schema(request=TracesForm, responses={202: TracesReceipt})
    def post(self, request: Request, pk: int) -> Response:
        """Gives the job its backend's traces, which its explanation joins by trace id."""
        job, data = _job(request, pk), TracesForm(data=request.data).checked()
        with staging() as stage:
            path = stage(data["traces"])
            for each in job.on_each_pool():
                file = add_backend_traces(each, path, timezone.now())
        receipt = TracesReceipt(traces=len(file.traces), spans=file.span_count)
        return Response(receipt.model_dump(), HTTPStatus.ACCEPTED)


def _deciding(request: Request, pk: int) -> Job:
    return deciding_job(jobs_asked_for(request, _job(request, pk)))


def _job(request: Request, pk: int) -> Job:
    return get_object_or_404(project_of(request).jobs.all(), pk=pk)


class ContractReceipt(Value):
    name: str
    stored_at: datetime
    warnings: tuple[str, ...]


class ContractForm(Form):
    contract = file_field("A CSV of call stacks, TOML budgets, or a blessed build's traces.")
    expected = file_field("The CSV that a TOML contract names.", required=False)
    suite = file_field("A pacegate.toml whose [traces] rules to apply.", required=False)


class ContractView(APIView):
    @extend_schema(responses=ContractReceipt)
    def get(self, request: Request) -> Response:
        """Which contract the project's jobs are checked against."""
        stored = StoredContract.objects.filter(project=project_of(request)).first()
        if stored is None:
            raise NotFound("The project has no contract. Store one with PUT.")
        return _receipt(stored)

    @extend_schema(request=ContractForm, responses=ContractReceipt)
    def put(self, request: Request) -> Response:
        """Stores the project's contract, in place of any other."""
        data = ContractForm(data=request.data).checked()
        warnings: list[str] = []
        with staging() as stage:
            path = stage(data["contract"])
            suite = read_suite(stage(data["suite"]), warnings.append) if "suite" in data else None
            rules = suite.traces.rules() if suite else NO_RULES
            beside = (lambda _: read_bytes(stage(data["expected"]))) if "expected" in data else None
            contract = read_contract(read_bytes(path), path.name, rules, beside)
        contract = contract.model_copy(update={"warnings": (*warnings, *contract.warnings)})
        facts = {
            "name": path.name,
            "contract_json": contract.model_dump(mode="json"),
            "stored_at": timezone.now(),
        }
        stored, _ = StoredContract.objects.update_or_create(facts, project=project_of(request))
        audit(request.auth, f"stored the contract {path.name}", stored.project)
        return _receipt(stored)

    @extend_schema(responses={204: None})
    def delete(self, request: Request) -> Response:
        """Stops checking the project's jobs."""
        project = project_of(request)
        removed, _ = StoredContract.objects.filter(project=project).delete()
        if removed:
            audit(request.auth, "removed the contract", project)
        return Response(status=HTTPStatus.NO_CONTENT)


def _receipt(stored: StoredContract) -> Response:
    receipt = ContractReceipt(
        name=stored.name, stored_at=stored.stored_at, warnings=stored.contract.warnings
    )
    return Response(receipt.model_dump(mode="json"))
