"""`commits/HASH/flows/` and `diff/`: what a stored build does, and how another differs."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.errors import BadInput
from analysis.explaining.explanation import Explanation
from analysis.explaining.flow_listing import FlowListing, list_flows
from scheduler.explanations.flows import (
    NoSuchBuild,
    diff_builds,
    find_build,
    observed_of,
    ran_on_virtual_phones,
)
from scheduler.models import Build
from web.api.common.access import project_of
from web.api.common.filters import refuse_repeated_parameters

_BASE = OpenApiParameter("base", required=True, description="A commit, or a build's SHA-256.")


class FlowsView(APIView):
    @extend_schema(responses=FlowListing)
    def get(self, request: Request, commit: str) -> Response:
        """The call paths of each scenario, as they were last seen in this commit's build."""
        build = _build(request, commit)
        listing = list_flows(observed_of(build), virtual=ran_on_virtual_phones(build))
        return Response(listing.model_dump(mode="json"))


class DiffView(APIView):
    @extend_schema(parameters=[_BASE], responses=Explanation)
    def get(self, request: Request, commit: str) -> Response:
        """Compares this commit's traces and behaviour with those of any other stored build."""
        refuse_repeated_parameters(request)
        after = _build(request, commit)
        if not (base := request.query_params.get("base")):
            raise BadInput("Add ?base= with the commit, or the build's SHA-256, to compare with.")
        before = _build(request, base, after.apk.package)
        return Response(diff_builds(before, after).model_dump(mode="json"))


def _build(request: Request, name: str, package: str | None = None) -> Build:
    try:
        return find_build(project_of(request), name, package)
    except NoSuchBuild as error:
        raise NotFound(str(error)) from None
