"""The routes of the pages. Each needs a login, unless its view says otherwise."""

from django.urls import include, path

from web.pages import alerts, commits, evidence, field, flows, jobs, pairs, projects, scenarios
from web.pages.parts import attempts

urlpatterns = [
    path("", projects.projects, name="projects"),
    path("projects/<str:name>/", projects.project, name="project"),
    path("projects/<str:name>/commits/<str:commit>/", commits.commit, name="commit"),
    path("projects/<str:name>/commits/<str:commit>/flows/", flows.flows, name="flows"),
    path("projects/<str:name>/jobs/", jobs.jobs, name="jobs"),
    path("projects/<str:name>/compare/", pairs.compare, name="compare"),
    path("projects/<str:name>/compare/measure/", pairs.measure, name="measure-pair"),
    path("comparisons/<int:pk>/", commits.comparison, name="comparison"),
    path("comparisons/<int:pk>/accept/", commits.accept_regression, name="accept"),
    path("comparisons/<int:pk>/withdraw/", commits.withdraw_acceptance, name="withdraw"),
    path("projects/<str:name>/scenarios/", scenarios.scenarios, name="scenarios"),
    path("scenarios/<int:pk>/", scenarios.scenario, name="scenario"),
    path("scenarios/<int:pk>/csv/", scenarios.csv, name="scenario-csv"),
    path("series/<int:pk>/override/", scenarios.override, name="override"),
    path("projects/<str:name>/alerts/", alerts.alerts, name="alerts"),
    path("alerts/<int:pk>/triage/", alerts.triage_alert, name="triage"),
    path("projects/<str:name>/field/", field.field, name="field"),
    path("rollouts/<int:pk>/", field.rollout, name="rollout"),
    path("field-alerts/<int:pk>/triage/", alerts.triage_field_alert, name="triage-field"),
    path("jobs/<int:pk>/", jobs.job, name="job"),
    path("jobs/<int:pk>/rerun/", jobs.rerun, name="rerun"),
    path("jobs/<int:pk>/cancel/", jobs.cancel, name="cancel"),
    path("jobs/<int:pk>/bisect/", jobs.bisect, name="bisect"),
    path("attempts/<uuid:pk>/files/", attempts.file_list, name="files"),
    path("attempts/<uuid:pk>/evidence/", evidence.evidence, name="all-evidence"),
    path("attempts/<uuid:pk>/evidence/<path:member>", evidence.evidence, name="evidence"),
    path("attempts/<uuid:pk>/logs/<path:member>", evidence.log, name="log"),
    path("attempts/<uuid:pk>/recordings/<path:member>", evidence.recording, name="recording"),
    path("", include("web.pages.fleet.urls")),
    path("", include("web.pages.settings.urls")),
]
