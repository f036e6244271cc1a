"""The addresses of the server and of its pages, for the links that it hands out."""

from pathlib import Path
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from analysis.models import Alert, Project, Revision, Scenario, StoredComparison
from devices.models import Device
from scheduler.models import Bisection, Job, Rollout

HasPage = (
    Project | Revision | StoredComparison | Job | Bisection | Device | Scenario | Alert | Rollout
)

_DEFAULT_URL = "http://127.0.0.1:8000"


def remember_server_url(url: str) -> None:
    """Saves the server's URL, so that a command in another process can print absolute links."""
    _url_file().write_text(url)


def server_url(request: HttpRequest | None = None) -> str:
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    if request is not None:
        return f"{request.scheme}://{request.get_host()}"
    return _url_file().read_text() if _url_file().exists() else _DEFAULT_URL


def page_path(thing: HasPage) -> str:
    match thing:
        case Project():
            return reverse("project", args=[thing.name])
        case Revision():
            return reverse("commit", args=[thing.project.name, thing.commit])
        case StoredComparison():
            return reverse("comparison", args=[thing.pk])
        case Job():
            return reverse("job", args=[thing.pk])
        case Bisection():
            return f"{reverse('job', args=[thing.job_id])}#bisection-{thing.pk}"
        case Device():
            return reverse("device", args=[thing.pk])
        case Scenario():
            return reverse("scenario", args=[thing.pk])
        case Rollout():
            return reverse("rollout", args=[thing.pk])
        case Alert():
            branch = {"branch": thing.branch} if thing.commit else {}
            query = urlencode({"series": thing.series_id} | branch)
            return f"{page_path(thing.series.metric.scenario)}?{query}"


def page_url(thing: HasPage, request: HttpRequest) -> str:
    return server_url(request) + page_path(thing)


def link_to(thing: HasPage | None) -> str:
    """Returns the URL of an object's page, or with None the fleet's, outside any request."""
    return server_url() + (page_path(thing) if thing else reverse("devices"))


def _url_file() -> Path:
    return Path(settings.HOME, "server-url")
