"""`agent/`: the poll, an attempt's files, and its result."""

from typing import TypeVar
from uuid import UUID

from django.http import FileResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from pydantic import ValidationError
from rest_framework.exceptions import NotFound
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.errors import BadInput
from analysis.values import Value
from devices.protocol.messages import (
    PROTOCOL_VERSION,
    AttemptResult,
    Greeting,
    Orders,
    Poll,
    protocol_mismatch,
)
from scheduler.dispatch.leases import answer_poll, leased_attempt
from scheduler.jobs.results import LeaseGone, accept_result
from scheduler.storage.files import is_intact, open_stored, why_absent
from web.api.common.access import HasHostToken, host_of
from web.api.common.errors import Conflict, Gone
from web.api.common.forms import Form, file_field
from web.api.common.uploads import staging
from web.http.downloads import download

V = TypeVar("V", bound=Value)

_GONE = "This host no longer holds the attempt: it expired or was cancelled. Drop it."


class Receipt(Value):
    attempt: UUID


class ResultForm(Form):
    result = file_field("The attempt's result, as JSON.")
    evidence = file_field("A zip of logs, screenshots and traces.", required=False)


class AgentView(APIView):
    permission_classes = [HasHostToken]


class PollView(AgentView):
    parser_classes = [JSONParser]

    @extend_schema(request=Poll, responses=Orders)
    def post(self, request: Request) -> Response:
        """Reports a host's phones, renews its leases, and fetches its orders."""
        greeting = _parse(Greeting, request.body, "The poll")
        if mismatch := protocol_mismatch(greeting.protocol, PROTOCOL_VERSION):
            raise Conflict(mismatch)
        poll = _parse(Poll, request.body, "The poll")
        return Response(answer_poll(host_of(request), poll, timezone.now()).model_dump(mode="json"))


class FileView(AgentView):
    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, attempt: UUID, sha256: str) -> FileResponse:
        """A build, or the mocks, of an attempt that the host holds."""
        leased = leased_attempt(host_of(request), attempt)
        if leased is None:
            raise Gone(_GONE)
        if sha256 not in leased.job.work.files:
            raise NotFound("That is not one of this attempt's files. Use the hashes in its lease.")
        file = open_stored(sha256) if is_intact(sha256) else None
        if file is None:
            raise NotFound(f"{why_absent(f'the file {sha256}', sha256)} Submit the job again.")
        return download(file, sha256)


class ResultView(AgentView):
    @extend_schema(request=ResultForm, responses=Receipt)
    def post(self, request: Request, attempt: UUID) -> Response:
        """Hands in an attempt's result. A repeat changes nothing; a lost lease gets 410."""
        files = ResultForm(data=request.data).checked()
        result = _parse(AttemptResult, files["result"].read(), "`result`")
        with staging() as stage:
            evidence = stage(files["evidence"]) if "evidence" in files else None
            try:
                accept_result(host_of(request), attempt, result, evidence, timezone.now())
            except LeaseGone:
                raise Gone(_GONE) from None
        return Response(Receipt(attempt=attempt).model_dump(mode="json"))


def _parse(shape: type[V], data: bytes, what: str) -> V:
    try:
        return shape.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top"
        raise BadInput(
            f"{what} is not valid at {where}: {first['msg']}. "
            "Run the same version of Pacegate on the agent and the server."
        ) from None
