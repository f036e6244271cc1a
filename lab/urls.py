"""The server's routes."""

from django.urls import include, path

from web.http.healthz import healthz
from web.metrics.view import metrics

urlpatterns = [
    path("api/v1/", include("web.api.urls")),
    path("healthz", healthz),
    path("metrics", metrics),
    path("", include("web.pages.urls")),
]
handler500 = "web.http.errors.server_error"
