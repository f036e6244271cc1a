"""The server's routes."""

from django.urls import include, path

from web.health import healthz
from web.metrics.view import metrics

urlpatterns = [
    path("api/v1/", include("web.api.urls")),
    path("healthz", healthz),
    path("metrics", metrics),
    path("", include("web.pages.urls")),
]
handler500 = "web.error_responses.server_error"
