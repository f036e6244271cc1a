"""The routes under /api/v1/."""

from http import HTTPStatus

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import SimpleRouter

from web.api import (
    agent,
    bisections,
    builds,
    commits,
    comparisons,
    explanations,
    field,
    field_alerts,
    fleet,
    jobs,
    project,
    scenarios,
)
from web.http.errors import error_response
from web.otlp.replies import is_for_otlp


@csrf_exempt
@login_not_required
def no_such_route(request: HttpRequest) -> HttpResponse:
    detail = f"There is no route {request.path}. Routes end in /, and /api/v1/schema/ lists them."
    if is_for_otlp(request.path):
        detail = "Only traces are received, at /api/v1/field/v1/traces. Send no logs or metrics."
    return error_response(request, HTTPStatus.NOT_FOUND, detail)


router = SimpleRouter()
router.register("jobs", jobs.Jobs)
router.register("bisections", bisections.Bisections)
router.register("commits", commits.Commits)
router.register("comparisons", comparisons.Comparisons)
router.register("scenarios", scenarios.Scenarios)
router.register("alerts", scenarios.Alerts)
router.register("field-alerts", field_alerts.FieldAlerts)
router.register("builds", builds.Builds)
router.register("devices", fleet.Devices)
router.register("hosts", fleet.Hosts)

app_name = "api"
urlpatterns = [
    *router.urls,
    path("jobs/<int:pk>/explanation/", explanations.ExplanationView.as_view()),
    path("jobs/<int:pk>/evidence/", explanations.EvidenceView.as_view()),
    path("jobs/<int:pk>/traces/", explanations.TracesView.as_view()),
    path("commits/<str:commit>/flows/", commits.FlowsView.as_view()),
    path("commits/<str:commit>/diff/", commits.DiffView.as_view()),
    path("project/", project.ProjectView.as_view()),
    path("contract/", explanations.ContractView.as_view()),
    path("false-alarms/", fleet.FalseAlarmsView.as_view()),
    path("field/v1/traces", field.OtlpView.as_view()),
    path("field/imports/", field.FieldImportView.as_view()),
    path("agent/poll/", agent.PollView.as_view()),
    path("agent/attempts/<uuid:attempt>/files/<str:sha256>/", agent.FileView.as_view()),
    path("agent/attempts/<uuid:attempt>/result/", agent.ResultView.as_view()),
    path("schema/", SpectacularJSONAPIView.as_view()),
    re_path("", no_such_route),
]
