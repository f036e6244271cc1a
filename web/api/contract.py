"""`contract/`: what a project's jobs are checked against."""

from datetime import datetime
from http import HTTPStatus

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.blame.contracts import read_contract
from analysis.formats.text import read_bytes
from analysis.models import StoredContract
from analysis.traces.identity import NO_RULES
from analysis.values import Value
from devices.suite.reader import read_suite
from web.administration.audit import audit
from web.api.common.access import project_of
from web.api.common.forms import Form, file_field
from web.api.common.uploads import staging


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
